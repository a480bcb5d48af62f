"""Routes about a write or a held call after it was asked for."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Literal

from drf_spectacular.utils import OpenApiParameter
from pydantic import BaseModel, Field
from rest_framework.request import Request
from rest_framework.response import Response

from audit import database
from gateway.api.bodies import Body, read_body, read_query
from gateway.api.context import Context, request_id_of
from gateway.api.description import CONTEXT_HEADERS, described
from gateway.api.errors import ApiError, not_found
from gateway.api.execute import CallEnvelope
from gateway.api.views import KeyedView
from gateway.approvals import decisions
from gateway.envelope import Envelope, Status
from gateway.ledger import entries, reading
from gateway.models import Entry
from registry.errors import NotAllowed
from registry.models import Account, Key

Comment = Annotated[str | None, Field(max_length=decisions.MAX_COMMENT_CHARS)]


class Waiting(BaseModel):
    wait: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 0


class Listing(BaseModel):
    status: Status | Literal[""] = ""
    offset: Annotated[int, Field(ge=0, le=10**9)] = 0
    limit: Annotated[int, Field(ge=1, le=200)] = 50


class CallList(BaseModel):
    calls: list[Envelope]


class Cancellation(Body):
    context: Context | None = None


class Verdict(Body):
    decision: Literal["approve", "reject"]
    comment: Comment = None


class Confirmation(Verdict):
    context: Context | None = None


class Settlement(Body):
    outcome: Literal["succeeded", "failed"]
    comment: Comment = None


class EntryView(KeyedView):
    def reply(self, entry: Entry | None) -> Response:
        return Response(entries.envelope_of(_found(entry), request_id_of(self.request)))


class CallsView(KeyedView):
    @described(
        "list_calls",
        "List this caller's writes and held calls, newest first",
        CallList,
        parameters=[
            *CONTEXT_HEADERS,
            OpenApiParameter("status"),
            OpenApiParameter("offset", int),
            OpenApiParameter("limit", int),
        ],
    )
    def get(self, request: Request) -> Response:
        query, caller = read_query(request, Listing), self.caller()
        found = reading.listed(caller, query.status, query.offset, query.limit)
        return Response({"calls": [entries.envelope_of(entry, caller.request_id) for entry in found]})


class CallView(EntryView):
    @described(
        "get_call",
        "The current envelope of a write or a held call",
        CallEnvelope,
        parameters=[
            *CONTEXT_HEADERS,
            OpenApiParameter("wait", float, description="Seconds to wait for it to end, 30 at most."),
        ],
        errors=[404],
    )
    def get(self, request: Request, call_id: str) -> Response:
        return self.reply(reading.wait_for(self.caller(), call_id, read_query(request, Waiting).wait))


class CancelView(EntryView):
    @described(
        "cancel_call",
        "Withdraw a held call",
        CallEnvelope,
        body=Cancellation,
        parameters=CONTEXT_HEADERS,
        errors=[404, 409],
    )
    def post(self, request: Request, call_id: str) -> Response:
        caller = self.caller(read_body(request, Cancellation, optional=True).context)
        entry = _found(reading.find(reading.own(caller), call_id))
        with _refusals():
            decisions.cancel(entry)
        return self.reply(entry)


class ConfirmView(EntryView):
    key_kind = Key.Kind.CONFIRM

    @described(
        "confirm_call",
        "Relay the end user's answer",
        CallEnvelope,
        body=Confirmation,
        parameters=CONTEXT_HEADERS,
        errors=[404, 409],
    )
    def post(self, request: Request, call_id: str) -> Response:
        """Takes a confirm key, which must never be where a model can use it."""
        body = read_body(request, Confirmation)
        entry = _found(reading.find(reading.own(self.caller(body.context)), call_id))
        with _refusals():
            decisions.confirm(entry, approve=body.decision == "approve", comment=body.comment or "")
        return self.reply(entry)


class ReviewerView(EntryView):
    key_kind = Key.Kind.PERSON

    def reviewer_and_entry(self, call_id: str) -> tuple[Account, Entry]:
        person = database.reads(Account.objects.get)(pk=self.key.account_id)
        if not person.is_reviewer:
            raise ApiError(403, "not_allowed", "This route takes a reviewer's key.")
        return person, _found(reading.find(Entry.objects.filter(tenant_id=person.tenant_id), call_id))


class DecisionView(ReviewerView):
    @described("decide_call", "Approve or reject a held call", CallEnvelope, body=Verdict, errors=[404, 409])
    def post(self, request: Request, call_id: str) -> Response:
        """Takes a reviewer's key."""
        body = read_body(request, Verdict)
        person, entry = self.reviewer_and_entry(call_id)
        with _refusals():
            decisions.decide(person, entry, approve=body.decision == "approve", comment=body.comment or "")
        return self.reply(entry)


class SettleView(ReviewerView):
    @described("settle_call", "Say what became of an unknown write", CallEnvelope, body=Settlement, errors=[404, 409])
    def post(self, request: Request, call_id: str) -> Response:
        """Takes a reviewer's key."""
        body = read_body(request, Settlement)
        person, entry = self.reviewer_and_entry(call_id)
        with _refusals():
            decisions.settle(person, entry, succeeded=body.outcome == "succeeded", comment=body.comment or "")
        return self.reply(entry)


def _found(entry: Entry | None) -> Entry:
    if not entry:
        raise not_found("call")
    return entry


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except NotAllowed as error:
        raise ApiError(403, "not_allowed", str(error)) from None
    except decisions.TooLate as error:
        raise ApiError(409, "too_late", str(error)) from None
