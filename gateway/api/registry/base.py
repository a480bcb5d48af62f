"""What the registry's routes share."""

import hashlib
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from django.db.models import Model, QuerySet
from django.utils.http import parse_etags
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse
from pydantic import BaseModel, Field
from rest_framework.response import Response

from audit.models import ChangeLog
from gateway.api.bodies import read_json, read_query
from gateway.api.description import Error
from gateway.api.errors import ApiError, bad_request
from gateway.api.views import KeyedView
from registry.actions.base import Actor
from registry.actions.publishing import Outdated
from registry.errors import Fault, Invalid, NotAllowed, invalid
from registry.models import Account, Key

M = TypeVar("M", bound=Model)


class Paging(BaseModel):
    offset: Annotated[int, Field(ge=0, le=10**9)] = 0
    limit: Annotated[int, Field(ge=1, le=200)] = 50


class KeyFault(BaseModel):
    key: str = Field(description="Dotted, such as `endpoint.url`. Empty for the whole definition.")
    message: str


class Refusal(Error):
    faults: list[KeyFault] = []


class Deleted(BaseModel):
    deleted: str


PAGING = [OpenApiParameter("offset", int), OpenApiParameter("limit", int, description="50 unless given, 200 at most.")]
ETAG = OpenApiParameter("ETag", str, "header", description="Send it back as If-Match.", response=[200])
IF_MATCH = OpenApiParameter("If-Match", str, "header", description="Go on only if this is still its ETag.")
IF_NONE_MATCH = OpenApiParameter("If-None-Match", str, "header", description="`*`: only create, never replace.")
CHANGE_REPLIES = {
    400: OpenApiResponse(Refusal, "The request is malformed, or the change is refused for the faults listed."),
    403: OpenApiResponse(Error, "This is no person's key, or the person may not do this."),
    409: OpenApiResponse(Error, "If-Match, If-None-Match or the revision named does not hold. Nothing was changed."),
}


class RegistryView(KeyedView):
    """Its methods that use the database are called inside `database.reads` or `database.writes`."""

    key_kind = Key.Kind.PERSON

    def handle_exception(self, exc: Exception) -> Response:
        if isinstance(exc, Outdated):
            return super().handle_exception(ApiError(409, "outdated", str(exc)))
        if isinstance(exc, Invalid):
            return Response({"error": str(exc), "code": "invalid_definition", "faults": listed(exc.faults)}, 400)
        return super().handle_exception(ApiError(403, "not_allowed", str(exc)) if isinstance(exc, NotAllowed) else exc)

    def person(self, may_enter: Callable[[Account], bool], otherwise: str) -> Account:
        person = Account.objects.select_related("tenant").filter(pk=self.key.account_id, is_active=True).first()
        if not person or not may_enter(person):
            raise NotAllowed(otherwise)
        return person

    def given(self, name: str) -> dict[str, Any]:
        """The definition in the body. It may leave its name out, and may be a reply sent back with its `meta`."""
        body = read_json(self.request)
        if not isinstance(body, dict):
            raise bad_request("The body: Must be a JSON object.")
        body.pop("meta", None)
        key = "tool_name" if "tool_name" in body else "name"
        if body.setdefault(key, name) != name:
            raise invalid(key, "This differs from the name in the address.")
        return body

    def page(self, key: str, among: QuerySet[M], show: Callable[[M], dict[str, Any]]) -> Response:
        paging = read_query(self.request, Paging)
        shown = among[paging.offset : paging.offset + paging.limit]
        return Response({key: [show(each) for each in shown], "total": among.count()})

    def must_be_as_seen(self, current: str | None) -> None:
        """`current` is the ETag of what is stored, if anything is."""
        for header, must_match in (("If-Match", True), ("If-None-Match", False)):
            if header not in self.request.headers:
                continue
            # A proxy that compresses replies marks their tags as weak.
            tags = {tag.removeprefix("W/") for tag in parse_etags(self.request.headers[header])}
            if not tags:
                raise bad_request(f"{header}: Give * or an ETag as it came, with its quotes.")
            if bool(current and tags & {"*", current}) != must_match:
                reason = "It changed after you read it" if must_match else "It exists already"
                raise ApiError(409, "outdated" if must_match else "exists", f"{reason}. Nothing was changed.")


def actor_of(person: Account) -> Actor:
    return Actor.of(person, ChangeLog.Source.API)


def etag_of(*state: object) -> str:
    return f'"{hashlib.sha256(repr(state).encode()).hexdigest()[:20]}"'


def listed(faults: tuple[Fault, ...] | list[Fault]) -> list[dict[str, str]]:
    return [{"key": fault.key, "message": fault.message} for fault in faults]
