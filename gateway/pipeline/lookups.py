"""Reads that the gateway makes on its own authority: entity checks and previews."""

from dataclasses import replace
from typing import Any

from gateway.call import Asked, Call
from gateway.envelope import Refused, Result
from gateway.limits import rates
from gateway.pipeline import intake, sending
from gateway.recording import hidden_values, record
from gateway.results.presenting import trimmed
from reach import strict_json
from registry import expressions
from registry.definitions.guards import Check, Lookup

_NEXT_STEP = "Do not guess another value: ask the user, or look it up with a tool."


class _Absent(Exception):
    pass


def check_entities(call: Call) -> None:
    checks = [check for check in call.definition.checks if _is_given(call.arguments, check.argument)]
    if missing := [check for check in checks if not _exists(call, check)]:
        details = [{"field": check.argument, "message": check.message or "This does not exist."} for check in missing]
        listed = " ".join(f"{each['field']}: {each['message']}" for each in details)
        raise Refused("validation_error", f"{listed} {_NEXT_STEP}", details=details)
    if checks:
        call.watch.lap("checks")


def preview(call: Call) -> Any:
    """The present state of what the call would change, masked and trimmed. Raises Refused."""
    if not (lookup := call.definition.approval.preview):
        return None
    try:
        made, data = _look_up(call, lookup, "preview")
    except _Absent:
        raise Refused(
            "validation_error", f"What this call refers to does not exist. {_NEXT_STEP}", details=[]
        ) from None
    return trimmed(data, strict_json.dumps(data), made.definition.response).get("data")


def _is_given(value: Any, path: str) -> bool:
    """Only an argument that is surely absent goes unchecked."""
    if not isinstance(value, dict) or path in value:
        return (value[path] if isinstance(value, dict) else value) is not None
    name, _, rest = path.partition(".")
    return name in value and _is_given(value[name], rest)


def _exists(call: Call, check: Check) -> bool:
    try:
        made, data = _look_up(call, check, "check")
    except _Absent:
        return False
    body = made.answer and made.answer.data
    if not check.exists_if:
        # A query has no 404.
        return bool(body) or not made.definition.sql
    exists = expressions.verdict(check.exists_if, call.variables | {"data": data, "body": body})
    if exists is None:
        raise _cannot_check()
    return exists


def _look_up(call: Call, lookup: Lookup, via: str) -> tuple[Call, Any]:
    """Never from the cache, and never with checks of its own, so lookups cannot recurse."""
    tool = call.caller.agent.tenant_tools.get(lookup.tool)
    if not tool or not tool.definition.is_read or tool.definition.confirmation_required:
        raise _cannot_check()
    made = Call(replace(call.caller, via=via), Asked(), name=tool.name, found=tool, also_hidden=hidden_values(call))
    try:
        made.arguments = {
            name: expressions.evaluate(source, call.variables) for name, source in lookup.arguments.items()
        }
        result = _fetch(made)
    except expressions.Failed:
        raise _cannot_check() from None
    record(made, result, note=f"For call {call.id}.")
    if result["status"] == "ok":
        return made, result.get("data")
    # An id that the lookup's own schema refuses cannot exist either.
    if result["status"] == "validation_error" or (made.answer and made.answer.code == "404"):
        raise _Absent
    raise _cannot_check()


def _fetch(made: Call) -> Result:
    try:
        intake.fit_arguments(made)
        rates.take_shared(made)
        with sending.thread_share(made):
            return sending.fetch(made)
    except Refused as refusal:
        return refusal.result


def _cannot_check() -> Refused:
    return Refused(
        "unavailable", "What this call refers to could not be looked up, so nothing was sent. Try again later."
    )
