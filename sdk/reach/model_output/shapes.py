"""Which values are calls: the providers' messages, and the spellings that prompts teach."""

import re
from dataclasses import replace
from typing import Any

from reach.model_output.calls import CutOff, Malformed, ToolCall, Unreadable, quoted
from reach.model_output.literals import read_arguments

# fmt: off
NAME_KEYS = ("name", "tool_name", "toolName", "tool", "function", "function_name", "action", "recipient_name")
ARGUMENT_KEYS = ("arguments", "parameters", "args", "input", "params", "action_input", "tool_input", "tool_args",
                 "tool_arguments", "kwargs")
_ID_KEYS = ("call_id", "toolUseId", "tool_call_id", "toolCallId", "id")
# Keys that may stand beside a call without being a misplaced argument.
_ASIDES = {*_ID_KEYS, "index", "role", "namespace", "caller", "cache_control", "extra_content",
           "provider_specific_fields", "thoughtSignature", "thought_signature", "thought", "thoughts", "thinking",
           "reasoning", "rationale", "explanation"}
_CALL_TYPES = ("function", "function_call", "tool", "tool_use", "tool_call", "tool-call")
_OTHER_TYPES = ("reasoning", "thinking", "tool_result", "function_call_output", "server_tool_use", "mcp_tool_use",
                "mcp_tool_result", "mcp_call", "mcp_approval_request")
_OTHER_ROLES = ("user", "system", "developer", "tool", "function", "ipython")

_WRAPPERS = ("function", "function_call", "functionCall", "toolUse", "tool_use", "tool_call", "tool", "action")
_CALL_LISTS = ("tool_calls", "toolCalls", "tool_uses", "function_calls", "calls")
_ALTERNATIVES = ("choices", "candidates")
_CONTAINERS = (*_ALTERNATIVES, "output", "message", "content", "parts")
_SCHEMA_KEYS = {"input_schema", "inputSchema", "parametersJsonSchema"}
_RESULT_KEYS = {"result", "response", "output", "observation"}

_STOP_KEYS = ("finish_reason", "finishReason", "stop_reason", "stopReason", "done_reason")
_EARLY_STOPS = {"length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded",
                "content_filter", "content_filtered", "guardrail_intervened", "refusal", "safety", "recitation",
                "malformed_function_call", "malformed_tool_use", "insufficient_system_resource", "error", "abort"}
# fmt: on
_UNFINISHED = ("incomplete", "in_progress", "failed", "cancelled")
_TOOL_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.:/-]*")


def calls_in(value: Any, max_depth: int, *, meant: bool) -> list[ToolCall]:
    """`meant` says that the value was offered as a call. Otherwise {"name": "Li"} may be data quoted in prose."""
    if isinstance(value, list):
        return _in_list(value, max_depth, meant)
    if not isinstance(value, dict) or _is_not_the_models_call(value):
        return []
    fields = {key: item for key, item in value.items() if item is not None}
    refuse_early_stop(fields)
    calls = _in_object(fields, max_depth, meant)
    if calls and (fields.get("status") in _UNFINISHED or fields.get("done") is False):
        raise CutOff("the provider marked it as unfinished")
    return calls


def required_calls_in(value: Any, max_depth: int) -> list[ToolCall]:
    """For a place where only calls belong, so that none is passed over."""
    calls = []
    for item in value if isinstance(value, list) else [value]:
        if not (found := calls_in(item, max_depth, meant=True)):
            raise Malformed("a call needs the name of a tool and values for its arguments")
        calls += found
    return calls


def _in_list(items: list[Any], max_depth: int, meant: bool) -> list[ToolCall]:
    objects = [item for item in items if isinstance(item, dict)]
    found = [calls_in(item, max_depth, meant=meant) for item in objects]
    passed_over = [item for item, calls in zip(objects, found, strict=True) if not calls]
    if any(found) and (len(objects) < len(items) or any(map(_resembles_a_call, passed_over))):
        raise Malformed("a list of calls holds something that is not a whole call")
    return [call for calls in found for call in calls]


def _in_object(fields: dict[str, Any], max_depth: int, meant: bool) -> list[ToolCall]:
    if lists := [fields[key] for key in _CALL_LISTS if fields.get(key) and isinstance(fields[key], list)]:
        if meant or "role" in fields or "tool_calls" in fields:
            return [call for each in lists for call in required_calls_in(each, max_depth)]
        return [call for each in lists for call in _in_list(each, max_depth, meant)]
    for key in _WRAPPERS:
        if isinstance(fields.get(key), dict) and (calls := calls_in(fields[key], max_depth, meant=meant)):
            if not _is_message(fields):
                _refuse_strays(fields, key, "content")
            return [replace(call, id=call.id or _id(fields)) for call in calls]
    if not _is_message(fields):
        for key in NAME_KEYS:
            if isinstance(fields.get(key), str):
                return _named(fields, key, max_depth, meant)
    return _in_containers(fields, max_depth, meant)


def _in_containers(fields: dict[str, Any], max_depth: int, meant: bool) -> list[ToolCall]:
    if not (meant or fields.keys() & {*_ALTERNATIVES, *_STOP_KEYS, "role", "model", "usage"}):
        return []
    calls = [call for key in _CONTAINERS for call in calls_in(fields.get(key), max_depth, meant=True)]
    if calls and any(isinstance(fields.get(key), list) and len(fields[key]) > 1 for key in _ALTERNATIVES):
        raise Unreadable("The output holds several alternative answers. Send only the chosen one.")
    return calls


def _named(fields: dict[str, Any], name_key: str, max_depth: int, meant: bool) -> list[ToolCall]:
    name = fields[name_key].strip()
    if not name or name.lower() == "final answer" or _is_definition(fields) or fields.keys() & _RESULT_KEYS:
        return []
    key = next((key for key in ARGUMENT_KEYS if key in fields), "")
    # A name beside nothing but an object is a call whose arguments are under the wrong key.
    meant = meant or [type(item) for other, item in fields.items() if other != name_key] == [dict]
    if not key and not (fields.get("type") in _CALL_TYPES or (meant and _TOOL_NAME.fullmatch(name))):
        return []
    _refuse_strays(fields, name_key, key)
    return [ToolCall(name, read_arguments(fields.get(key), max_depth), _id(fields))]


def _is_not_the_models_call(value: dict[str, Any]) -> bool:
    return value.get("type") in _OTHER_TYPES or value.get("role") in _OTHER_ROLES or value.get("thought") is True


def _is_message(fields: dict[str, Any]) -> bool:
    return "role" in fields and fields.keys().isdisjoint(ARGUMENT_KEYS)


def _resembles_a_call(value: dict[str, Any]) -> bool:
    return not _is_not_the_models_call(value) and any(value.get(key) for key in (*NAME_KEYS, *ARGUMENT_KEYS))


def _is_definition(fields: dict[str, Any]) -> bool:
    if fields.keys() & _SCHEMA_KEYS:
        return True
    if any(key in fields for key in ARGUMENT_KEYS if key != "parameters"):
        return False
    schema = fields.get("parameters")
    return "description" in fields or (
        isinstance(schema, dict) and schema.get("type") in ("object", "OBJECT") and "properties" in schema
    )


def refuse_early_stop(fields: dict[str, Any]) -> None:
    for key in _STOP_KEYS:
        if isinstance(reason := fields.get(key), str) and reason.lower() in _EARLY_STOPS:
            raise CutOff(f"its {key} is {quoted(reason)}")


def _refuse_strays(fields: dict[str, Any], *used: str) -> None:
    for key, value in fields.items():
        is_label = (key == "type" and value in _CALL_TYPES) or (key == "status" and "call_id" in fields)
        if not (key in used or key in _ASIDES or is_label):
            raise Malformed(f'{quoted(key)} is not part of a call, and every argument belongs inside "arguments"')


def _id(fields: dict[str, Any]) -> str | None:
    return next((fields[key] for key in _ID_KEYS if isinstance(fields.get(key), str)), None)
