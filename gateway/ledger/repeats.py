"""Recognises a call that has been made before."""

from datetime import timedelta

from django.db import connection
from django.db.models import Q
from django.utils import timezone

from audit import database
from gateway.call import Call
from gateway.envelope import Refused, Result, Stopped
from gateway.ledger import entries, lapses
from gateway.models import Entry, RepeatKey
from registry.models import Account, Agent, Tool

_DUPLICATE = "This exact call has just succeeded, and was not repeated. `data` is that call's. Do not send it again."


class Repeated(Stopped):
    """Answered by a call that was made under another key, or none."""


def stop_if_repeated(call: Call) -> None:
    """Ends the call with what became of the earlier one, if there is one."""
    if call.definition.is_read and not call.definition.confirmation_required:
        return
    while (earlier := _earlier(call)) and lapses.lapse(earlier):
        pass
    call.watch.lap("ledger")
    if earlier:
        raise _repeated(call, earlier)


def save_unless_repeated(call: Call, entry: Entry) -> None:
    """In the caller's transaction. Of calls that race, in any processes, one is saved and the others stop."""
    for digest in sorted([*entries.key_digests(call), *entries.call_digests(call)]):
        database.lock(digest)
    if earlier := _earlier(call):
        raise _repeated(call, earlier)
    # Left to the foreign keys, this would fail at the commit, which on SQLite other calls share.
    if not _still_registered(entry):
        raise Refused("tool_not_found", "This tool is no longer available. Nothing was sent.", available_tools=[])
    entry.save(force_insert=True)


def _still_registered(entry: Entry) -> bool:
    asker, asker_id = (Account, entry.person_id) if entry.person_id else (Agent, entry.agent_id)
    with connection.cursor() as cursor:
        tables = f"{Tool._meta.db_table} tool, {asker._meta.db_table} asker"
        cursor.execute(f"SELECT 1 FROM {tables} WHERE tool.id = %s AND asker.id = %s", [entry.tool_id, asker_id])
        return cursor.fetchone() is not None


def keep_key(call: Call) -> None:
    """After Repeated. Otherwise a retry or a resumed batch that came after the window would be sent after all."""
    if not call.asked.dry_run and (keys := entries.key_digests(call)):
        database.writes(RepeatKey.objects.bulk_create)([RepeatKey(keys[0], call.id)], ignore_conflicts=True)


@database.reads
def under_key(keys: list[str]) -> Entry | None:
    repeated = Entry.objects.filter(repeat_keys__key_digest__in=keys)
    return (Entry.objects.filter(key_digest__in=keys).first() or repeated.first()) if keys else None


@database.reads
def _earlier(call: Call) -> Entry | None:
    keys, digests = entries.key_digests(call), entries.call_digests(call)
    if not _any_entry(keys, digests):
        return None
    if keys:
        keyed = under_key(keys)
        if keyed or not call.asked.dedupe:
            return keyed
    undecided = Q(status__in=[*Entry.OPEN, Entry.Status.UNKNOWN])
    since = timezone.now() - timedelta(seconds=call.definition.dedupe_seconds)
    recent = Q(status__in=[Entry.Status.OK, Entry.Status.REJECTED], ended_at__gt=since)
    alike = Entry.objects.filter(undecided | recent, call_digest__in=digests)
    return alike.order_by("created_at").first()


def _any_entry(keys: list[str], digests: list[str]) -> bool:
    """Most calls are new, and the ORM takes ten times as long as this to find that out."""
    wanted = ["key_digest = %s"] * len(keys) + ["call_digest = %s"] * len(digests)
    repeats = " UNION ALL SELECT 1 FROM call_repeat_key WHERE key_digest = %s" * len(keys)
    query = f"SELECT 1 FROM call_ledger WHERE {' OR '.join(wanted)}{repeats} LIMIT 1"
    with connection.cursor() as cursor:
        cursor.execute(query, [*keys, *digests, *keys])
        return cursor.fetchone() is not None


def _repeated(call: Call, earlier: Entry) -> Stopped:
    if earlier.call_digest not in entries.call_digests(call):
        return Refused(
            "conflict", "This idempotency key was used for another tool or other arguments. Nothing was sent."
        )
    call.id, call.attempts, call.replayed = earlier.id, earlier.attempts, True
    if earlier.key_digest in entries.key_digests(call):
        return Stopped(earlier.result)
    if earlier.status == Entry.Status.OK and earlier.is_write:
        return Repeated(earlier.result | Result(status="duplicate", error=_DUPLICATE))
    return Repeated(earlier.result)
