"""Makes entries and moves them. Every move is a conditional update, with its audit row in the same transaction."""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any

from django.utils import timezone

from audit import database, journal, masking, signatures
from audit.models import ToolCallLog
from gateway import recording, signals
from gateway.call import Call, enveloped
from gateway.envelope import Envelope, Meta, Result
from gateway.models import Entry
from gateway.models.ledger import pack
from reach.strict_json import canonical
from registry.encryption import Undecryptable
from registry.freshness import Bell

# How long after its deadline a running call's process is taken to have died.
GRACE_SECONDS = 5

MOVED = Bell("ledger")


def new_entry(call: Call, status: Entry.Status, due_at: datetime, **extra: Any) -> Entry:
    """Not yet saved. `extra` is kept with the request."""
    caller, tool = call.caller, call.tool
    request = {
        "arguments": call.arguments,
        "intent": call.asked.intent,
        "roles": caller.claimed_roles,
        "attributes": caller.attributes,
        "traceparent": caller.traceparent,
        "key": caller.key_digest,
        "audit": recording.call_columns(call),
        "hidden": recording.hidden_values(call),
        "sensitive": recording.sensitive_names(call),
    }
    return Entry(
        id=call.id,
        status=status,
        tenant_id=caller.agent.tenant_id,
        agent_id=None if caller.person_id else caller.agent.id,
        person_id=caller.person_id,
        agent_name=caller.agent.name,
        user_id=caller.user_id,
        session_id=caller.session_id,
        tool_id=tool.id,
        revision_id=tool.revision_id,
        tool_name=tool.name,
        service_id=tool.service_id,
        is_write=not call.definition.is_read,
        key_digest=next(iter(key_digests(call)), None),
        call_digest=call_digests(call)[0],
        encrypted_request=pack(request | extra),
        due_at=due_at,
    )


def key_digests(call: Call) -> list[str]:
    return _digests(call, call.asked.idempotency_key) if call.asked.idempotency_key else []


def call_digests(call: Call) -> list[str]:
    return _digests(call, [call.tool.name, call.arguments])


def running_until(call: Call) -> datetime:
    return timezone.now() + timedelta(seconds=call.deadline.left + GRACE_SECONDS)


@database.writes
def move(
    entry: Entry, allowed_from: Collection[str], status: str, result: Result, audit: dict[str, Any], **fields: Any
) -> bool:
    """False, with nothing changed, if someone else moved it first."""
    ended = status not in Entry.OPEN
    fields |= {"status": status, "encrypted_result": pack(result)} | ({"ended_at": timezone.now()} if ended else {})
    if not Entry.objects.filter(pk=entry.pk, status__in=allowed_from).update(**fields):
        return False
    for name, value in fields.items():
        setattr(entry, name, value)
    note(entry, result, **audit)
    if ended:
        signals.call_ended.send(Entry, entry=entry, event=audit.get("event", ""))
    MOVED.ring_on_commit()
    return True


def note(entry: Entry, result: Result, **columns: Any) -> None:
    """Appends an audit row about the entry."""
    try:
        request = entry.request
    except Undecryptable:  # its key was dropped, and the call must still be able to end
        request = _bare_request(entry)
    # Time and tokens are only on the rows that measured them, so that sums count them once.
    measures = dict.fromkeys(("duration_ms", "input_tokens", "output_tokens")) | {
        "stages": "",
        "attempts": entry.attempts,
    }
    comment = {"note": masking.text(masking.without(columns["note"], request["hidden"]))} if "note" in columns else {}
    outcome = recording.result_columns(result, request["hidden"], request.get("sensitive", []))
    journal.append(ToolCallLog, request["audit"] | measures | outcome | columns | comment)


def _bare_request(entry: Entry) -> dict[str, Any]:
    who = {"tenant": entry.tenant.name, "agent": entry.agent_name, "user_id": entry.user_id}
    return {
        "audit": who | {"call_id": entry.id, "session_id": entry.session_id, "tool_name": entry.tool_name},
        "hidden": [],
    }


def envelope_of(entry: Entry, request_id: str) -> Envelope:
    took = entry.ended_at - entry.started_at if entry.ended_at and entry.started_at else timedelta()
    milliseconds = round(took.total_seconds() * 1000, 2)
    meta = Meta(request_id=request_id, duration_ms=milliseconds, attempts=entry.attempts, cached=False, replayed=False)
    return enveloped(entry.result, entry.tool_name, entry.id, meta)


def _digests(call: Call, what: object) -> list[str]:
    caller = call.caller
    return signatures.digests(canonical([caller.agent.id, caller.person_id, caller.user_id, what]))
