"""Listens on for the answer to a write after its caller has been told `unknown`."""

import threading
from concurrent.futures import Future
from dataclasses import replace

from gateway.call import Call
from gateway.runners.base import Attempt, MaybeSent, Outcome, Prepared

SECONDS = 30
MAX_LISTENERS = 100
# Lets a runner that stops at the deadline say for itself that nothing was sent.
_REPORT_SECONDS = 0.1

_listeners = threading.BoundedSemaphore(MAX_LISTENERS)


def send(call: Call, prepared: Prepared, attempt: Attempt) -> Outcome:
    if not _listeners.acquire(blocking=False):
        return prepared.send(attempt)
    answer: Future[Outcome] = Future()

    def listen() -> None:
        try:
            answer.set_result(prepared.send(replace(attempt, linger=SECONDS)))
        except Exception as error:
            answer.set_exception(error)
        finally:
            _listeners.release()

    threading.Thread(target=listen, daemon=True, name="write").start()
    try:
        return answer.result(attempt.deadline.left + _REPORT_SECONDS)
    except TimeoutError:
        call.late_answer = answer
        return MaybeSent("The service did not answer in time.", timed_out=True)
