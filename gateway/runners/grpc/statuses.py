"""What a status other than OK says about whether the call took effect."""

import re

import grpc
from django.conf import settings
from grpc import StatusCode

from gateway.runners.base import Answered, MaybeSent, Outcome, Verdict
from gateway.runners.scrubbing import Scrubber

# With the HTTP status that google.rpc.Code gives each.
_ANSWERS = {
    StatusCode.INVALID_ARGUMENT: (Verdict.REFUSED, "400"),
    StatusCode.FAILED_PRECONDITION: (Verdict.REFUSED, "400"),
    StatusCode.OUT_OF_RANGE: (Verdict.REFUSED, "400"),
    StatusCode.UNAUTHENTICATED: (Verdict.REFUSED, "401"),
    StatusCode.PERMISSION_DENIED: (Verdict.REFUSED, "403"),
    StatusCode.NOT_FOUND: (Verdict.REFUSED, "404"),
    StatusCode.ALREADY_EXISTS: (Verdict.REFUSED, "409"),
    StatusCode.ABORTED: (Verdict.REFUSED, "409"),
    StatusCode.UNIMPLEMENTED: (Verdict.REFUSED, "501"),
    StatusCode.RESOURCE_EXHAUSTED: (Verdict.THROTTLED, "429"),
}
# The libraries report a message that is too large as RESOURCE_EXHAUSTED, although the method may have run.
_TOO_LARGE = re.compile(r"larger than|too large|metadata size|maximum size|size limit", re.IGNORECASE)


def outcome_of(error: grpc.RpcError, scrubber: Scrubber) -> Outcome:
    status, details = error.code(), error.details() or ""
    if status is StatusCode.DEADLINE_EXCEEDED:
        return MaybeSent("The service did not answer in time.", timed_out=True)
    if status in (StatusCode.UNAVAILABLE, StatusCode.CANCELLED):
        # Its details name addresses, and do not say whether the server or the connection gave up.
        return MaybeSent(f"The call ended with the gRPC status {status.name} before a whole answer came.")
    if status is StatusCode.RESOURCE_EXHAUSTED and _TOO_LARGE.search(details):
        limit = settings.REACH_MAX_REPLY_BYTES
        return Answered(Verdict.UNCLEAR, "", reason=f"A message is larger than the service's limit, or {limit} bytes.")
    verdict, code = _ANSWERS.get(status, (Verdict.FAILED, "500"))
    said = scrubber.scrub({"code": status.name, "message": details})
    return Answered(verdict, code, said, f"The service answered with the gRPC status {status.name}.")
