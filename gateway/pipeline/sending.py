"""From a permitted call to its result."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from audit import database
from gateway.call import Call
from gateway.envelope import Refused, Result
from gateway.ledger import claims
from gateway.limits import cache, slots, threads
from gateway.models import Entry
from gateway.resilience import health, retries
from gateway.results import judging
from gateway.results.presenting import present
from gateway.runners.base import Answered, Verdict

logger = logging.getLogger(__name__)

FAULT = Result(status="error", error="The gateway failed while it handled this call. Its log has the cause.")


def read(call: Call) -> Result:
    with thread_share(call):
        return present(call, cache.through(call, fetch))


def fetch(call: Call) -> Result:
    """A read's whole result, from the service itself."""
    with _turn(call):
        return judging.judge(call, retries.exchange(call))


def write(call: Call, claim: Callable[[Call], Entry] = claims.claim) -> Result:
    """Also runs a read that was held, since its outcome goes in the ledger."""
    with thread_share(call), _turn(call):
        entry = claim(call)
        call.watch.lap("ledger")
        result, took_effect = _send_claimed(call)
    if took_effect and entry.is_write and call.tool.service_id in call.caller.agent.services_with_cache:
        cache.drop(call.tool.service_id)
    try:
        return claims.finish(call, entry, result, took_effect=took_effect)
    except database.FAILURES:
        raise
    except Exception:
        logger.exception("The outcome of call %s could not be recorded", call.id)
        return claims.finish(call, entry, _fault(call), took_effect=True)


@contextmanager
def thread_share(call: Call) -> Iterator[None]:
    with threads.share_of(call.tool.service_id) as allowed:
        if not allowed:
            raise Refused(
                "unavailable", "Too many calls are waiting for this service, so nothing was sent.", retry_after=1
            )
        yield


@contextmanager
def _turn(call: Call) -> Iterator[None]:
    health.wait_out_pause(call)
    with slots.concurrency_cap(call):
        health.pass_breaker(call)
        yield


def _send_claimed(call: Call) -> tuple[Result, bool]:
    """The result, and whether the service may have acted on the call."""
    try:
        exchange = retries.exchange(call)
        heard = isinstance(exchange.last, Answered) and exchange.last.verdict is not Verdict.THROTTLED
        return present(call, judging.judge(call, exchange)), heard or exchange.doubtful is not None
    except Exception:
        logger.exception("Call %s failed after it was claimed", call.id)
        return _fault(call), True


def _fault(call: Call) -> Result:
    """Never `error` for a write that was claimed: the model would take it that nothing happened."""
    return FAULT if call.definition.is_read else judging.unknown(FAULT)
