"""Background work. Every task may be lost, doubled or run on several nodes at once."""

import threading
from datetime import timedelta

from django.conf import settings
from django.contrib.sessions.backends.db import SessionStore
from django.utils import timezone

from audit import counting, database
from audit.chain import retention as audit_retention
from audit.chain import sealing
from gateway import background
from gateway.approvals import running
from gateway.ledger import lapses, retention
from gateway.limits import in_database
from gateway.notices import outbox
from gateway.resilience import health
from gateway.results import stored

app = background.app()

# Seconds between runs.
SCHEDULE = {"sweep": 1, "seal": 3, "count_calls": 10, "prune": 300}

_started: set[str] = set()
_started_lock = threading.Lock()


@app.task
def run_approved(call_id: str) -> None:
    # The sweep names a call again while it waits for its checks or a slot; doing those twice would be waste.
    with _started_lock:
        if call_id in _started:
            return
        _started.add(call_id)
    try:
        running.run_approved(call_id)
    finally:
        _started.discard(call_id)


@app.task
def sweep() -> None:
    for call_id in running.waiting_to_run():
        background.wake(run_approved.name, call_id)
    lapses.sweep()
    for destination in outbox.destinations_due():
        background.wake(deliver.name, *destination)


@app.task
def deliver(channel_id: int | None, agent_id: int | None) -> None:
    outbox.deliver(channel_id, agent_id)


@app.task
def seal() -> None:
    sealing.seal()


@app.task
def count_calls() -> None:
    counting.fold()


@app.task
def prune() -> None:
    in_database.forget_expired()
    health.forget_recovered()
    retention.prune()
    stored.prune()
    outbox.prune()
    counting.forget_old_hours()
    database.writes(SessionStore.clear_expired)()
    if settings.REACH_AUDIT_DAYS:
        audit_retention.prune(timezone.now() - timedelta(days=settings.REACH_AUDIT_DAYS))
