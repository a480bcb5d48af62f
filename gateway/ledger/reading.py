"""A caller's own entries."""

import time

from django.db.models import Q, QuerySet

from audit import database
from gateway.caller import Caller
from gateway.egress.deadline import Deadline
from gateway.ledger import entries, lapses
from gateway.limits import threads
from gateway.models import Entry

MAX_WAIT_SECONDS = 30
# Moves on other nodes ring no bell here.
POLL_SECONDS = 0.25


def find(among: QuerySet[Entry], call_id: str) -> Entry | None:
    """As it is now, so never one that is overdue."""
    entry = database.reads(among.filter(pk=call_id).first)() if call_id.isalnum() else None
    if entry:
        lapses.lapse(entry)
    return entry


def own(caller: Caller) -> QuerySet[Entry]:
    agent = caller.agent
    granted = Q(tool_id__in=agent.tool_ids) | Q(service_id__in=agent.service_ids, tool__isnull=False)
    return Entry.objects.filter(granted, agent_id=agent.id, user_id=caller.user_id)


def wait_for(caller: Caller, call_id: str, seconds: float) -> Entry | None:
    """Returns when the call has ended, or the time has passed."""
    with threads.share_of("waiting") as may_wait:
        patience = Deadline.after(min(seconds, MAX_WAIT_SECONDS) if may_wait else 0)
        while True:
            tone = entries.MOVED.tone()
            entry = find(own(caller), call_id)
            if not entry or entry.status not in Entry.OPEN or not patience.left:
                return entry
            # The bell rings for every call, so a busy gateway would otherwise have its waiters ask without a pause.
            time.sleep(min(0.05, patience.left))
            entries.MOVED.wait(tone, min(POLL_SECONDS, patience.left))


def listed(caller: Caller, status: str, offset: int, limit: int) -> list[Entry]:
    statuses = [status, Entry.Status.APPROVED] if status == "running" else [status] if status else Entry.Status.values
    newest = own(caller).filter(status__in=statuses).order_by("-created_at")
    found = database.reads(list)(newest[offset : offset + limit])
    return [entry for entry in found if not lapses.lapse(entry) or entry.status in statuses]
