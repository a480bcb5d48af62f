"""A bounded number of holders at once, across processes. A dead holder's slot frees itself."""

import logging
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from weakref import WeakValueDictionary

from audit import database
from audit.ids import new_id
from gateway.call import Call
from gateway.egress.deadline import Deadline
from gateway.envelope import Refused
from gateway.limits.rates import limits_down
from gateway.limits.store import StoreDown, store
from registry.freshness import Bell

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.1
# A holder outlives its deadline by the time it takes to record the outcome.
GRACE_SECONDS = 2

_freed = Bell("slots")
_queues: WeakValueDictionary[str, threading.Semaphore] = WeakValueDictionary()
_queues_lock = threading.Lock()


def concurrency_cap(call: Call) -> AbstractContextManager[None]:
    size = call.definition.max_concurrency
    return holding(f"tool:{call.tool.id}", size, call) if size else nullcontext()


@contextmanager
def holding(pool: str, size: int, call: Call) -> Iterator[None]:
    holder = new_id()
    try:
        taken = _wait_for(pool, size, holder, call)
    except StoreDown:
        raise limits_down() from None
    call.watch.lap("queue")
    if not taken:
        raise Refused(
            "unavailable", "The tool is busy with other calls, and nothing was sent. Try again.", retry_after=1
        )
    try:
        yield
    finally:
        _free(pool, holder)


def _wait_for(pool: str, size: int, holder: str, call: Call) -> bool:
    patience = Deadline.after(call.time_to_start)
    with _queues_lock:
        queue = _queues.setdefault(pool, threading.Semaphore())
    # Only the head of this process's queue asks the store.
    if not queue.acquire(timeout=patience.left):
        return False
    try:
        while patience.left:
            tone = _freed.tone()
            if store().take_slot(pool, size, holder, call.deadline.left + GRACE_SECONDS):
                return True
            _freed.wait(tone, min(POLL_SECONDS, patience.left))
        return False
    finally:
        queue.release()


def _free(pool: str, holder: str) -> None:
    try:
        store().free_slot(pool, holder)
    except (StoreDown, *database.FAILURES):
        logger.warning("A slot of %s could not be freed, and will free itself", pool)
    _freed.ring()
