import os
from dataclasses import dataclass
from typing import Any

from django.conf import settings

from gateway.egress.deadline import Deadline
from gateway.runners.base import Answered, Attempt, Ended, MaybeSent, NotSent, Outcome, Verdict
from gateway.runners.python import pool, wire
from gateway.runners.python.pool import Worker
from gateway.runners.scrubbing import Scrubber
from reach import strict_json
from registry.definitions.targets import Function

_TOO_DEEP = Answered(Verdict.UNCLEAR, "", reason="The function's result is nested too deeply to be used.")
_LOADING = NotSent("The function's module is still being loaded.")


@dataclass(frozen=True)
class PythonRunner:
    target: Function

    def prepare(self, arguments: dict[str, Any]) -> "PreparedFunction":
        return PreparedFunction(self.target, arguments)

    def is_healthy(self, deadline: Deadline) -> bool:
        return True


@dataclass(frozen=True)
class PreparedFunction:
    target: Function
    arguments: dict[str, Any]

    def send(self, attempt: Attempt) -> Outcome:
        if self.target.module not in settings.REACH_TOOL_MODULES:
            return NotSent("The function's module is not among those that this gateway may run.", permanent=True)
        try:
            with pool.shared().worker(attempt.deadline) as worker:
                return self._load(worker, attempt.deadline) or self._call(worker, attempt)
        except Ended as end:
            return end.outcome

    def describe(self) -> str:
        listed = ", ".join(f"{name}={strict_json.dumps(value)}" for name, value in self.arguments.items())
        return f"{self.target.function}({listed})"

    def _load(self, worker: Worker, deadline: Deadline) -> NotSent | None:
        """A step of its own, so that a slow or broken import is known not to have run the function."""
        function = self.target.function
        try:
            while worker.loading or function not in worker.loaded:
                if not worker.loading:
                    worker.start_loading(function)
                if not worker.has_spoken(deadline.left):
                    return _LOADING
                loaded, reply = worker.loading, worker.receive(Deadline.after(1))
                worker.loading = ""
                if "unusable" not in reply:
                    worker.loaded.add(loaded)
                elif loaded == function:
                    return NotSent(f"The function cannot be run. {_scrubbed(reply['unusable'])}", permanent=True)
        except (EOFError, OSError):
            raise Ended(NotSent("The worker ended while it loaded the function's module.")) from None
        return None if deadline.left else _LOADING

    def _call(self, worker: Worker, attempt: Attempt) -> Outcome:
        request = pool.request_for(self.target.function, attempt.deadline.left)
        try:
            worker.send(request | {"arguments": self.arguments, "context": _context(attempt)}, attempt.deadline)
        except OSError:
            raise Ended(NotSent("The worker ended before it got the call.")) from None
        try:
            return _answer(worker.receive(attempt.deadline))
        except TimeoutError:
            outcome: Outcome = MaybeSent("The function did not finish in time, and was stopped.", timed_out=True)
        except (EOFError, OSError):
            outcome = MaybeSent("The function's process ended before it gave a result.")
        except wire.TooLarge:
            limit = settings.REACH_MAX_REPLY_BYTES
            outcome = Answered(Verdict.UNCLEAR, "", reason=f"The reply is larger than the limit of {limit} bytes.")
        except (RecursionError, ValueError):
            outcome = Answered(Verdict.UNCLEAR, "", reason="The function's result cannot be read.")
        worker.stop()
        return outcome


def _context(attempt: Attempt) -> dict[str, Any]:
    caller = attempt.caller
    return caller.audit_columns | {"roles": caller.roles, "attributes": caller.attributes, "call_id": attempt.call_id}


def _scrubbed(said: str) -> str:
    """These variables hold the functions' credentials, and an exception often quotes the address that it was given."""
    return str(Scrubber(os.environ.get(name, "") for name in settings.REACH_TOOL_ENV).scrub(said))


def _answer(reply: dict[str, Any]) -> Answered:
    if "refused" in reply:
        return Answered(Verdict.REFUSED, reply["code"], _scrubbed(reply["refused"]), "The function refused the call.")
    if "raised" in reply:
        # It may have done part of its work first, and would most likely raise the same again.
        return Answered(Verdict.UNCLEAR, reply["code"], _scrubbed(reply["raised"]), "The function failed.")
    if strict_json.deeper_than(reply["data"], settings.REACH_MAX_JSON_DEPTH):
        return _TOO_DEEP
    return Answered(Verdict.OK, "", reply["data"])
