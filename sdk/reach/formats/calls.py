"""The calls in a provider's assistant message. Arguments stay as they came, so one bad call spoils no other."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from reach.formats.tools import Format
from reach.model_output.calls import CutOff
from reach.model_output.shapes import refuse_early_stop

Fields = dict[str, Any]


class BadMessage(ValueError):
    """A mistake of the calling program. The message is a sentence."""


@dataclass(frozen=True)
class ProviderCall:
    id: str | None
    name: str
    arguments: Any
    # For the model: why this call must not run.
    unreadable: str = ""


def calls_in(form: Format, message: Any) -> list[ProviderCall]:
    """Also takes the whole response around the message, which alone may say that it was cut off."""
    layers = _layers(form, message)
    calls = list(_READERS[form](layers[-1]))
    items = _objects(layers[-1], "output") if form == "openai_responses" else []
    if not calls and (other := _other_format([layers[-1], *items])):
        raise BadMessage(f"The message holds calls in the format {other}, not {form}.")
    try:
        for layer in layers:
            refuse_early_stop(layer)
        if any(each.get("status") in ("incomplete", "in_progress") for each in (*layers, *items)):
            raise CutOff("the provider marked it as unfinished")
    except CutOff as error:
        return [replace(call, unreadable=str(error)) for call in calls]
    return calls


def _layers(form: Format, message: Any) -> list[Fields]:
    """From the outermost object given to the one that holds the calls."""
    if form == "mcp":
        return [{"requests": message if isinstance(message, list) else [message]}]
    if form == "openai_responses":
        response = message if isinstance(message, dict) else {"output": message}
        if not isinstance(response.get("output"), list):
            raise BadMessage("For openai_responses, the message is the response's output list.")
        return [response]
    layers = [_object(message, "The message")]
    for key in _AROUND.get(form, ()):
        if (inner := layers[-1].get(key)) is None:
            continue
        if key in ("choices", "candidates") and isinstance(inner, list):
            if len(inner) != 1:
                raise BadMessage(f"The response has {len(inner)} {key}. Send the chosen one.")
            inner = inner[0]
        layers.append(_object(inner, key))
    role = "model" if form == "gemini" else "assistant"
    if layers[-1].get("role") not in (role, None) or not layers[-1].keys() & {"role", "content", "tool_calls", "parts"}:
        raise BadMessage(f"For {form}, the message is the one whose role is {role}.")
    return layers


def _other_format(messages: list[Fields]) -> str | None:
    """Under the wrong format a message would look like a plain answer, and its calls would be lost."""
    for other in ("openai", "anthropic", "gemini", "bedrock"):
        with suppress(BadMessage):
            if any(call for message in messages for call in _READERS[other](message)):
                return other
    return None


def _openai(message: Fields) -> Iterator[ProviderCall]:
    if message.get("function_call"):
        raise BadMessage("The message holds a function_call, which tool_calls replaced. Give the model `tools`.")
    for item in _objects(message, "tool_calls"):
        function = _object(item.get("function") or item.get("custom"), "A tool call's function")
        yield _call(item.get("id"), function.get("name"), function.get("arguments", function.get("input")))


def _responses(response: Fields) -> Iterator[ProviderCall]:
    for item in _objects(response, "output"):
        if item.get("type") == "function_call":
            yield _call(item.get("call_id"), item.get("name"), item.get("arguments"))


def _anthropic(message: Fields) -> Iterator[ProviderCall]:
    for block in _objects(message, "content"):
        if block.get("type") == "tool_use":
            yield _call(block.get("id"), block.get("name"), block.get("input"))


def _gemini(message: Fields) -> Iterator[ProviderCall]:
    for part in _objects(message, "parts"):
        # The REST API writes the first, and the Python SDK's model_dump the second.
        if given := part.get("functionCall") or part.get("function_call"):
            function = _object(given, "functionCall")
            call = _call(function.get("id"), function.get("name"), function.get("args"))
            is_partial = any(map(function.get, ("willContinue", "will_continue", "partialArgs", "partial_args")))
            yield replace(call, unreadable=str(CutOff())) if is_partial else call


def _bedrock(message: Fields) -> Iterator[ProviderCall]:
    for block in _objects(message, "content"):
        if "toolUse" in block and (use := _object(block["toolUse"], "toolUse")).get("type") != "server_tool_use":
            yield _call(use.get("toolUseId"), use.get("name"), use.get("input"))


def _mcp(message: Fields) -> Iterator[ProviderCall]:
    for request in _objects(message, "requests"):
        params = _object(request.get("params", request), "params")
        yield _call(None, params.get("name"), params.get("arguments"))


def _call(call_id: Any, name: Any, arguments: Any) -> ProviderCall:
    if not isinstance(name, str) or not isinstance(call_id, str | None):
        raise BadMessage("Each call in the message needs a name, and its name and id must be text.")
    return ProviderCall(call_id, name, arguments)


def _objects(holder: Fields, key: str) -> list[Fields]:
    held = holder.get(key)
    if held is None or (key == "content" and isinstance(held, str)):
        return []
    if not isinstance(held, list):
        raise BadMessage(f"{key} must be a list.")
    return [_object(item, f"Each item of {key}") for item in held]


def _object(value: Any, what: str) -> Fields:
    if not isinstance(value, dict):
        raise BadMessage(f"{what} must be a JSON object.")
    return value


_AROUND = {
    "openai": ("choices", "message"),
    "openai_strict": ("choices", "message"),
    "gemini": ("candidates", "content"),
    "bedrock": ("output", "message"),
}
_READERS = {
    "openai": _openai,
    "openai_strict": _openai,
    "openai_responses": _responses,
    "anthropic": _anthropic,
    "gemini": _gemini,
    "bedrock": _bedrock,
    "mcp": _mcp,
}
