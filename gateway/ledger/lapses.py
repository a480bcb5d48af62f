"""Ends entries that can go no further: expired or outdated approvals, and calls whose process died."""

from django.db.models import Q
from django.utils import timezone

from audit import database
from gateway.envelope import Result
from gateway.ledger import entries, routes
from gateway.limits import cache
from gateway.models import Entry
from gateway.results.judging import unknown

_NOT_STARTED = (Entry.Status.PENDING, Entry.Status.APPROVED)
_DIED = "The gateway stopped while this call was running."


def lapse(entry: Entry) -> bool:
    """Whether the entry was due to end, in which case it has ended, here or elsewhere, and has been read again."""
    if entry.status == Entry.Status.RUNNING and entry.due_at <= timezone.now():
        _recover(entry)
    elif entry.status in _NOT_STARTED and (reason := _expiry(entry)):
        expire(entry, reason)
    else:
        return False
    database.reads(entry.refresh_from_db)()
    return True


def expire(entry: Entry, reason: str, event: str = "expired") -> bool:
    result = Result(status="expired", error=f"{reason} Nothing was sent.")
    return entries.move(entry, [entry.status], Entry.Status.EXPIRED, result, {"event": event})


def sweep() -> None:
    """Reading an entry lapses it too; this is for those that nobody asks about."""
    overdue = Q(status=Entry.Status.RUNNING, due_at__lte=timezone.now())
    candidates = Entry.objects.filter(overdue | Q(status__in=_NOT_STARTED))
    for entry in database.reads(list)(candidates.defer("encrypted_request", "encrypted_result")):
        lapse(entry)


def _expiry(entry: Entry) -> str | None:
    if entry.due_at <= timezone.now():
        return (
            "Nobody approved this call in time."
            if entry.status == Entry.Status.PENDING
            else "The approved call could not be started in time."
        )
    return None if routes.is_current(entry) else routes.OUTDATED


def _recover(entry: Entry) -> None:
    failure = Result(status="error", error=_DIED)
    result = unknown(failure) if entry.is_write else failure
    if entries.move(entry, [Entry.Status.RUNNING], result["status"], result, {"event": "recovered"}) and entry.is_write:
        cache.drop(entry.service_id)
