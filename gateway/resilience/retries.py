"""Sends a call until it has an outcome that stands, within one deadline."""

import random
import time
from dataclasses import dataclass

from gateway.call import Call
from gateway.compiled import compiled
from gateway.envelope import Refused
from gateway.limits import rates
from gateway.observing.calls import observed_attempt
from gateway.resilience import health, lingering
from gateway.runners.base import Answered, Attempt, MaybeSent, NotSent, Outcome, Verdict

FIRST_WAIT_SECONDS = 0.2
MAX_WAIT_SECONDS = 10
PROBE_SECONDS = 2
_DOUBTFUL = (Verdict.FAILED, Verdict.UNCLEAR)


@dataclass(frozen=True)
class Exchange:
    last: Outcome
    # The latest attempt that may have taken effect without saying so.
    doubtful: MaybeSent | Answered | None


def exchange(call: Call) -> Exchange:
    doubtful = None
    while True:
        outcome = _attempt(call)
        if isinstance(outcome, MaybeSent) or (isinstance(outcome, Answered) and outcome.verdict in _DOUBTFUL):
            doubtful = outcome
        if not (_may_retry(call, outcome) and _ready_again(call, outcome)):
            break
    _tell_breaker(call, outcome)
    call.watch.lap("run")
    return Exchange(outcome, doubtful)


@observed_attempt
def _attempt(call: Call) -> Outcome:
    assert call.prepared, "Arguments are fitted before a call is sent."
    call.attempts += 1
    attempt = Attempt(call.id, call.caller, call.deadline, is_write=not call.definition.is_read)
    outcome = lingering.send(call, call.prepared, attempt) if attempt.is_write else call.prepared.send(attempt)
    if (seconds := _asked_wait(outcome)) and call.tool.service:
        health.pause(call.tool.service, seconds)
    return outcome


def _may_retry(call: Call, outcome: Outcome) -> bool:
    if call.attempts > call.definition.retries:
        return False
    if isinstance(outcome, NotSent):
        return not outcome.permanent
    if isinstance(outcome, Answered) and outcome.verdict is not Verdict.FAILED:
        return outcome.verdict is Verdict.THROTTLED
    return call.definition.may_repeat


def _ready_again(call: Call, outcome: Outcome) -> bool:
    """Waits for the next attempt, or says that there should be none."""
    backoff = min(FIRST_WAIT_SECONDS * 4 ** (call.attempts - 1), MAX_WAIT_SECONDS) * random.uniform(0.8, 1.2)
    asked = max(_asked_wait(outcome), health.pause_left(call.tool.service))
    # The jitter keeps everyone who was told the same time from coming back in the same instant.
    seconds = asked + random.uniform(0, FIRST_WAIT_SECONDS / 2) if asked else backoff
    if seconds >= call.time_to_start or health.is_open(call.tool.service):
        return False
    time.sleep(seconds)
    if _is_failure(outcome) and not compiled(call.tool).runner.is_healthy(call.deadline.within(PROBE_SECONDS)):
        return False
    try:
        rates.take_shared(call)
    except Refused:
        return False
    return call.time_to_start > 0


def _tell_breaker(call: Call, outcome: Outcome) -> None:
    if not (service := call.tool.service):
        return
    if _is_failure(outcome):
        health.note_failure(service)
    elif isinstance(outcome, Answered):
        health.note_success(service)


def _is_failure(outcome: Outcome) -> bool:
    if isinstance(outcome, Answered):
        return outcome.verdict is Verdict.FAILED
    return isinstance(outcome, MaybeSent) or not outcome.permanent


def _asked_wait(outcome: Outcome) -> float:
    if isinstance(outcome, Answered) and outcome.verdict in (Verdict.THROTTLED, Verdict.FAILED):
        return outcome.retry_after or 0
    return 0
