"""Runs an approved call: exactly the stored arguments, under the permissions of now."""

from functools import partial
from typing import Any

from django.utils import timezone

from audit import database
from gateway import policy, recording
from gateway.call import Asked, Call
from gateway.caller import Caller
from gateway.envelope import Refused, Result, Stopped
from gateway.ledger import claims, entries, reading, routes
from gateway.limits import rates
from gateway.models import Entry
from gateway.observing.calls import observed
from gateway.pipeline import intake, lookups, sending
from gateway.results.presenting import with_fallback
from reach.strict_json import canonical
from registry import catalog


def run_approved(call_id: str) -> None:
    """Harmless to repeat, also at the same moment: only the one that claims the entry sends it."""
    catalog.latest()
    entry = reading.find(Entry.objects.all(), call_id)
    if not entry or entry.status != Entry.Status.APPROVED:
        return
    try:
        _run(restored(entry), entry)
    except Refused as refusal:
        _refuse(entry, refusal.result, {})


@observed
def _run(call: Call, entry: Entry) -> Result | None:
    try:
        _authorise(call)
        lookups.check_entities(call)
        rates.wait_for_shared(call)
        return sending.write(call, partial(_claim, entry))
    except Refused as refusal:
        return _refuse(entry, with_fallback(call, refusal.result), recording.measures(call))
    except Stopped:
        return None


def _refuse(entry: Entry, result: Result, measures: dict[str, Any]) -> Result | None:
    result["retryable"] = result.get("retryable", False) and not entry.key_digest
    return result if entries.move(entry, [Entry.Status.APPROVED], result["status"], result, measures) else None


def waiting_to_run() -> list[str]:
    return database.reads(list)(Entry.objects.filter(status=Entry.Status.APPROVED).values_list("pk", flat=True))


def preview_now(entry: Entry) -> Any:
    """Runs the held call's preview again. Raises Refused."""
    return lookups.preview(restored(entry))


def restored(entry: Entry) -> Call:
    """The call as it was held, with its agent and tool as they are now. Raises Refused."""
    agent = routes.asker(entry)
    tool = agent.tenant_tools.get(entry.tool_name) if agent else None
    if not agent or not tool or not routes.is_route_of(entry, tool):
        raise _outdated()
    request = entry.request
    caller = Caller(
        agent,
        user_id=entry.user_id,
        session_id=entry.session_id,
        claimed_roles=tuple(request["roles"]),
        attributes=request["attributes"],
        request_id=request["audit"]["request_id"],
        traceparent=request["traceparent"],
        via=request["audit"]["via"],
        key_digest=request["key"],
        person_id=entry.person_id,
    )
    return Call(caller, Asked(), id=entry.id, name=tool.name, found=tool, arguments=request["arguments"])


def _claim(entry: Entry, call: Call) -> Entry:
    # Checks and queues may have taken seconds, so the registry has its last word here.
    catalog.latest()
    _authorise(restored(entry))
    return claims.claim_approved(entry, call)


def _authorise(call: Call) -> None:
    caller, approved = call.caller, canonical(call.arguments)
    if not caller.agent.is_granted(call.tool):
        raise Refused("forbidden", "The agent lost this tool before the call could run. Nothing was sent.")
    key = catalog.current().keys.get(caller.key_digest)
    if caller.key_digest and (not key or (key.expires_at and key.expires_at <= timezone.now())):
        raise Refused("forbidden", "The key that asked for this call was revoked or has expired. Nothing was sent.")
    policy.check_caller(call)
    try:
        intake.fit_arguments(call)
    except Refused as refusal:
        raise _outdated() from refusal
    if canonical(call.arguments) != approved:
        raise _outdated()
    policy.check_rules(call)


def _outdated() -> Refused:
    return Refused("expired", f"{routes.OUTDATED} Nothing was sent.")
