"""Finds the tool calls in what a model wrote."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from reach import strict_json


class Unreadable(ValueError):
    """The message is a sentence that tells the model what to send instead."""


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: dict[str, Any]
    id: str | None = None


def read_calls(text: str, max_depth: int = strict_json.MAX_DEPTH) -> list[ToolCall]:
    """Every call in the text, in order. Raises Unreadable if there is none, or if any is not whole."""
    try:
        value = strict_json.loads(text, max_depth)
    except strict_json.BadJSON as error:
        raise Unreadable(f"The call is not valid JSON: {error}.") from None
    if not isinstance(value, dict) or not isinstance(value.get("name"), str):
        raise Unreadable('No tool call was found. Send {"name": ..., "arguments": {...}}.')
    return [ToolCall(value["name"], read_arguments(value.get("arguments"), max_depth))]


def read_arguments(given: Any, max_depth: int = strict_json.MAX_DEPTH) -> dict[str, Any]:
    """Arguments as providers hand them over: an object, text that holds one, or nothing."""
    while isinstance(given, str):
        try:
            given = strict_json.loads(given, max_depth) if given.strip() else None
        except strict_json.BadJSON as error:
            raise Unreadable(f"The arguments are not valid JSON: {error}.") from None
    if given is not None and not isinstance(given, dict):
        raise Unreadable("The arguments must be one JSON object.")
    return given or {}


def names_to_try(name: str) -> Iterator[str]:
    """The name as written, then without the namespace that some models put before it."""
    yield name
    yield name.strip().rpartition(".")[2]


def read_value(text: str, max_depth: int = strict_json.MAX_DEPTH) -> Any:
    """The one whole value that the text spells."""
    try:
        return strict_json.loads(text, max_depth)
    except strict_json.BadJSON as error:
        raise Unreadable(f"The value is not valid JSON: {error}.") from None
