"""A call as a row of the audit."""

from collections.abc import Collection
from typing import Any

from audit import journal, masking
from audit.models import ToolCallLog
from gateway.call import MAX_NOTED, Asked, Call
from gateway.caller import Caller
from gateway.envelope import Result
from reach import strict_json
from reach.formats.aliases import spellings

RESULT_CHARS = 1000
TEXT_CHARS = 4000


def record(call: Call, result: Result, /, **columns: Any) -> None:
    """Returns once the row is committed, or is part of the caller's transaction."""
    journal.append(
        ToolCallLog, call_columns(call) | result_columns(result, hidden_values(call), sensitive_names(call)) | columns
    )


def record_bad_request(caller: Caller, error: str) -> None:
    journal.append(
        ToolCallLog, call_columns(Call(caller, Asked())) | {"status": "bad_request", "error": _text(error, [])}
    )


def call_columns(call: Call) -> dict[str, Any]:
    asked, caller = call.asked, call.caller
    notes = [f"{each.field}: {each.change}" for each in call.repairs[:MAX_NOTED]]
    notes += [f"{name[:100]}: dropped" for name in call.dropped[:MAX_NOTED]]
    return caller.audit_columns | {
        "call_id": call.id,
        "trace_id": caller.traceparent[3:35],
        "via": caller.via,
        "tool_name": call.name if call.found else masking.text(call.name or "", 200),
        "revision": call.found and call.found.revision_number,
        "intent": _text(asked.intent, hidden_values(call)),
        "model": asked.model,
        "arguments": masking.payload(call.arguments, sensitive_names(call), known=call.also_hidden),
        "repairs": masking.text("\n".join(notes)) if notes else "",
        **measures(call),
        "event": "dry_run" if asked.dry_run else "replayed" if call.replayed else "cached" if call.cached else "",
    }


def measures(call: Call) -> dict[str, Any]:
    return {
        "attempts": call.attempts,
        "input_tokens": call.asked.input_tokens,
        "output_tokens": call.asked.output_tokens,
        "duration_ms": call.watch.milliseconds,
        "stages": strict_json.dumps(call.watch.stages),
    }


def result_columns(result: Result, hidden: list[str], sensitive: list[str]) -> dict[str, Any]:
    shown = result.get("summary") if result.get("truncated") else result.get("data")
    summary = "" if shown is None else masking.payload(shown, sensitive, RESULT_CHARS, hidden)
    return {"status": result["status"], "error": _text(result.get("error", ""), hidden, sensitive), "result": summary}


def sensitive_names(call: Call) -> list[str]:
    # A call to a tool that is not granted, or is misspelt, carries the same secrets as one that runs.
    names = call.definition.sensitive if call.found else call.caller.agent.sensitive_names
    return [spelling for name in names for spelling in (name, *spellings(name))]


def hidden_values(call: Call) -> list[str]:
    """The values of sensitive arguments, which a service or a user may have repeated elsewhere."""
    own = masking.values_of(call.arguments, sensitive) if (sensitive := sensitive_names(call)) else []
    return own + call.also_hidden


def _text(text: str, hidden: list[str], sensitive: Collection[str] = ()) -> str:
    return masking.text(masking.without(text, hidden), TEXT_CHARS, sensitive) if text else ""
