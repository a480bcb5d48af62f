"""What a model gets back from a call, whatever happened. The SDK's client shares the envelope's types."""

from typing import Any, NotRequired, cast

from reach.arguments import BadArguments
from reach.envelope import Detail, Envelope, Meta, Particulars, Status

__all__ = ["Detail", "Envelope", "Meta", "Particulars", "Refused", "Result", "Status", "Stopped"]


class Result(Particulars):
    """The part of an envelope that does not depend on who asks for it, or when."""

    status: Status
    data: NotRequired[Any]
    retryable: NotRequired[bool]
    returns_mismatch: NotRequired[list[Detail]]


class Stopped(Exception):
    """Ends a call, with this result, before anything is sent."""

    def __init__(self, result: Result) -> None:
        super().__init__(result.get("error", result["status"]))
        self.result = result


class Refused(Stopped):
    def __init__(self, status: Status, error: str, **particulars: Any) -> None:
        retryable = status in ("rate_limited", "unavailable")
        super().__init__(Result(status=status, error=error, retryable=retryable))
        self.result.update(cast(Result, particulars))

    @classmethod
    def for_arguments(cls, error: BadArguments) -> "Refused":
        details = [{"field": problem.field, "message": problem.message} for problem in error.problems]
        return cls("validation_error", str(error), details=details)
