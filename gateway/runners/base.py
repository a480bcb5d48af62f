"""What every runner offers. A runner knows nothing of retries, permissions or audit."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Protocol

from gateway.caller import Caller
from gateway.egress.deadline import Deadline


@dataclass(frozen=True)
class Attempt:
    call_id: str
    caller: Caller
    deadline: Deadline
    is_write: bool
    # Seconds past the deadline in which the runner may still listen for an answer, but not send.
    linger: float = 0


@dataclass(frozen=True)
class NotSent:
    reason: str
    # It may not be sent, so trying again cannot help.
    permanent: bool = False


@dataclass(frozen=True)
class MaybeSent:
    reason: str
    timed_out: bool = False


class Verdict(Enum):
    OK = auto()
    REFUSED = auto()  # did nothing, and would refuse again: a 4xx
    THROTTLED = auto()  # did nothing, for now: a 429
    FAILED = auto()  # may have done something: a 5xx or 408
    UNCLEAR = auto()  # answered, but not in a way that can be used: a redirect, or an unreadable reply


@dataclass(frozen=True)
class Answered:
    verdict: Verdict
    # Looked up in the tool's `errors`. "404" means that an entity does not exist.
    code: str
    # Plain JSON with finite numbers, and without the service's credential.
    data: Any = None
    reason: str = ""
    retry_after: float | None = None
    # Set when `data` is only the start of the answer: a sentence that says so.
    incomplete: str = ""


Outcome = NotSent | MaybeSent | Answered


class Prepared(Protocol):
    """One call, ready to be sent any number of times."""

    def send(self, attempt: Attempt) -> Outcome: ...

    def describe(self) -> str:
        """What would be sent, for a person to read, with no credential."""


class Runner(Protocol):
    def prepare(self, arguments: dict[str, Any]) -> Prepared:
        """Raises BadArguments for values that fit the schema but cannot be sent."""

    def is_healthy(self, deadline: Deadline) -> bool:
        """Asked before a retry. True where there is no way to ask."""


@dataclass(frozen=True)
class Unrunnable:
    """Stands in for a runner that this process cannot have."""

    reason: str

    def prepare(self, arguments: dict[str, Any]) -> Prepared:
        return self

    def is_healthy(self, deadline: Deadline) -> bool:
        return False

    def send(self, attempt: Attempt) -> Outcome:
        return NotSent(self.reason, permanent=True)

    def describe(self) -> str:
        return self.reason


class Ended(Exception):
    """Carries an attempt's outcome up from the depths of a runner."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(outcome.reason)
        self.outcome = outcome


def tracing_headers(attempt: Attempt) -> dict[str, str]:
    headers = {"X-Request-Id": attempt.caller.request_id}
    if attempt.caller.traceparent:
        headers["traceparent"] = attempt.caller.traceparent
    return headers | {"Idempotency-Key": attempt.call_id} if attempt.is_write else headers
