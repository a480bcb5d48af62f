"""Envelopes as the messages that answer a provider's calls."""

from collections.abc import Iterable, Mapping
from typing import Any

from reach import strict_json
from reach.formats.calls import ProviderCall
from reach.formats.tools import Format

# A held call is no error: a model that is told so sends it again.
_NOT_ERRORS = ("ok", "duplicate", "pending_approval", "running")


def result_messages(form: Format, answered: Iterable[tuple[ProviderCall, Mapping[str, Any]]]) -> list[dict[str, Any]]:
    """To be appended to the conversation after the assistant's message."""
    answers = [_answer(form, call, envelope, index) for index, (call, envelope) in enumerate(answered)]
    # These want all the answers to one turn in one message.
    holder = {"anthropic": "content", "bedrock": "content", "gemini": "parts"}.get(form)
    return [{"role": "user", holder: answers}] if holder and answers else answers


def for_model(envelope: Mapping[str, Any]) -> dict[str, Any]:
    """Of `meta`, a model needs to know only which of its arguments were ignored."""
    shown = {key: value for key, value in envelope.items() if key != "meta"}
    return shown | {"meta": {"dropped": dropped}} if (dropped := envelope.get("meta", {}).get("dropped")) else shown


def _answer(form: Format, call: ProviderCall, envelope: Mapping[str, Any], index: int) -> dict[str, Any]:
    shown, failed = for_model(envelope), envelope["status"] not in _NOT_ERRORS
    text, call_id = strict_json.dumps(shown), f"call_{index}" if call.id is None else call.id
    match form:
        case "openai" | "openai_strict":
            return {"role": "tool", "tool_call_id": call_id, "content": text}
        case "openai_responses":
            return {"type": "function_call_output", "call_id": call_id, "output": text}
        case "anthropic":
            return {"type": "tool_result", "tool_use_id": call_id, "content": text, "is_error": failed}
        case "gemini":
            response = {"name": call.name, "response": {"error" if failed else "output": shown}}
            return {"functionResponse": response | ({"id": call.id} if call.id else {})}
        case "bedrock":
            status = "error" if failed else "success"
            return {"toolResult": {"toolUseId": call_id, "content": [{"json": shown}], "status": status}}
        case "mcp":
            return {"content": [{"type": "text", "text": text}], "structuredContent": shown, "isError": failed}
