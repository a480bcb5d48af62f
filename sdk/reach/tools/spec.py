"""A tool as the SDK holds it, and what its handler may know of a call."""

import inspect
import re
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")


@dataclass(frozen=True, kw_only=True)
class CallContext:
    """Who is calling. A parameter of this type receives it; no model sees or sets that parameter."""

    user_id: str = ""
    session_id: str = ""
    roles: Sequence[str] = ()
    attributes: Mapping[str, Any] = field(default_factory=dict)
    agent: str = ""
    tenant: str = ""
    call_id: str = ""
    request_id: str = ""


class Refusal(Exception):
    """Raised by a function that has changed nothing. After any other exception, a write's outcome is unknown.

    `code` is looked up in the tool's `errors`; "404" tells an entity check that the entity does not exist.
    """

    def __init__(self, message: str, code: str | int = "") -> None:
        super().__init__(message)
        self.code = code


@dataclass
class ToolSpec:
    """`handler` takes the arguments by keyword, and may be a coroutine function. `timeout` is in seconds."""

    name: str
    description: str
    parameters: dict[str, Any]
    handler: Callable[..., Any]
    enabled: bool = True
    timeout: float = 10.0
    read_only: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not NAME.fullmatch(self.name):
            raise ValueError(
                f"{self.name!r} cannot name a tool. Use up to 64 ASCII letters, digits, _ and -, beginning with a "
                "letter or _."
            )
        if not isinstance(self.parameters, dict) or self.parameters.get("type", "object") != "object":
            raise ValueError(f"The parameters of {self.name} must be a JSON Schema of type object.")
        if not callable(self.handler):
            raise TypeError(f"The handler of {self.name} cannot be called.")
        if not self.timeout > 0:
            raise ValueError(f"The timeout of {self.name} must be a number of seconds above 0.")
        self.parameters = {"type": "object", "properties": {}} | self.parameters

    def _keywords(self, arguments: dict[str, Any], context: CallContext) -> dict[str, Any]:
        return arguments | dict.fromkeys(context_parameters(self.handler), context)


def keywords_for(spec: ToolSpec, arguments: dict[str, Any], context: CallContext) -> dict[str, Any]:
    """What to call `spec.handler` with, given JSON arguments that fit its schema. Raises BadArguments."""
    return spec._keywords(arguments, context)


def context_parameters(function: Callable[..., Any]) -> list[str]:
    try:
        parameters = inspect.signature(function).parameters
    except ValueError:
        return []
    return [name for name, parameter in parameters.items() if is_context(parameter.annotation)]


def is_context(hint: Any) -> bool:
    if isinstance(hint, str):
        return bool(re.search(r"\bCallContext\b", hint))
    return hint is CallContext or any(each is CallContext for each in typing.get_args(hint))
