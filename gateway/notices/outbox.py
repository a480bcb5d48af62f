"""Empties the outbox. A notice is claimed before it is sent, so a doubled task sends nothing twice."""

import logging
import threading
from datetime import timedelta

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from audit import database, masking
from gateway.egress.deadline import Deadline
from gateway.models import Notice
from gateway.models.notices import Undelivered
from gateway.notices import callbacks, channels
from registry.encryption import Undecryptable

logger = logging.getLogger(__name__)

RETRY_SECONDS = (5, 30, 120, 600, 1800, 2 * 3600, 6 * 3600, 16 * 3600)
# After this long, the process that claimed a notice is taken to have died.
CLAIM = timedelta(minutes=2)
# A task ends after this long, so that a backlog does not hold up a shutdown.
TURN_SECONDS = 5
MAX_ERROR_CHARS = 300

# A channel's id or an agent's.
Destination = tuple[int | None, int | None]

# One thread for a destination: one that hangs must not take the threads that run approved calls.
_busy: set[Destination] = set()
_busy_lock = threading.Lock()


@database.reads
def destinations_due() -> list[Destination]:
    return [each for each in _due().values_list("channel", "agent").distinct() if each not in _busy]


def deliver(channel_id: int | None, agent_id: int | None) -> None:
    destination = channel_id, agent_id
    with _busy_lock:
        if destination in _busy:
            return
        _busy.add(destination)
    try:
        turn = Deadline.after(TURN_SECONDS)
        while turn.left and (notice := _claim(destination)):
            _attempt(notice)
    finally:
        _busy.discard(destination)


@database.writes
def prune() -> None:
    before = timezone.now() - timedelta(days=max(settings.REACH_LEDGER_DAYS, 1))
    Notice.objects.filter(due_at__lt=before).exclude(state=Notice.State.WAITING).delete()


def _due() -> QuerySet[Notice]:
    return Notice.objects.filter(state=Notice.State.WAITING, due_at__lte=timezone.now())


@database.writes
def _claim(destination: Destination) -> Notice | None:
    database.lock(f"outbox {destination}")
    due = _due().filter(channel=destination[0], agent=destination[1]).select_related("channel", "agent")
    if notice := due.order_by("due_at", "pk").first():
        notice.attempts += 1
        Notice.objects.filter(pk=notice.pk).update(attempts=notice.attempts, due_at=timezone.now() + CLAIM)
    return notice


def _attempt(notice: Notice) -> None:
    try:
        sent = callbacks.send(notice) if notice.agent else channels.send(notice)
    except (Undelivered, Undecryptable) as error:
        _failed(notice, masking.storable(str(error), MAX_ERROR_CHARS))
    except Exception:
        logger.exception("Notice %s could not be sent", notice.pk)
        _failed(notice, _("The gateway failed while sending this. Its log has the cause."))
    else:
        _record(notice, Notice.State.SENT if sent else Notice.State.NEEDLESS)


def _failed(notice: Notice, error: str) -> None:
    if notice.kind != Notice.Kind.TEST and notice.attempts <= len(RETRY_SECONDS):
        _record(notice, Notice.State.WAITING, error, RETRY_SECONDS[notice.attempts - 1])
        return
    logger.warning("A notice to %s was given up: %s", notice.channel or notice.agent, error)
    _record(notice, Notice.State.FAILED, error)


@database.writes
def _record(notice: Notice, state: Notice.State, error: str = "", wait: float = 0) -> None:
    Notice.objects.filter(pk=notice.pk, attempts=notice.attempts).update(
        state=state,
        error=error,
        due_at=timezone.now() + timedelta(seconds=wait),
        encrypted_body=notice.encrypted_body if state == Notice.State.WAITING else "",
    )
