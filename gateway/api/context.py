"""The caller's context, from the body and the headers."""

import re
from typing import Annotated, Any
from urllib.parse import unquote

from pydantic import AfterValidator, BeforeValidator, Field
from rest_framework.request import Request

from audit.ids import new_id
from gateway.api.bodies import Body
from gateway.api.errors import bad_request
from gateway.caller import Caller
from reach.arguments.problems import unsendable
from registry.catalog import LiveKey

MAX_ID_CHARS = 200
# RFC 8187's way to put any text in a header.
ENCODED = "UTF-8''"
_TRACEPARENT = re.compile(r"00-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}")


def checked_id(text: str) -> str:
    if len(text) > MAX_ID_CHARS or not text.isprintable():
        raise ValueError(f"Must be at most {MAX_ID_CHARS} printable characters")
    return text


def _sendable(attributes: dict[str, Any]) -> dict[str, Any]:
    if problem := next(unsendable(attributes), None):
        raise ValueError(f"{problem.field}: {problem.message.rstrip('.')}")
    return attributes


Id = Annotated[
    str, BeforeValidator(lambda given: str(given) if type(given) is int else given), AfterValidator(checked_id)
]


class Context(Body):
    """Set by the host application, never by the model."""

    user_id: Id | None = None
    session_id: Id | None = None
    roles: Annotated[list[Id], Field(max_length=200)] | None = None
    attributes: Annotated[dict[str, Any], AfterValidator(_sendable)] | None = None


_NO_CONTEXT = Context()


def caller_of(request: Request, key: LiveKey, context: Context | None, via: str) -> Caller:
    assert key.agent, "Only an agent's keys have a caller."
    context = context or _NO_CONTEXT
    traceparent = request.META.get("HTTP_TRACEPARENT", "")
    return Caller(
        key.agent,
        user_id=agreed(request, "Reach-User-Id", context.user_id),
        session_id=agreed(request, "Reach-Session-Id", context.session_id),
        claimed_roles=_roles(request, context.roles),
        attributes=context.attributes or {},
        request_id=request_id_of(request),
        traceparent=traceparent if _TRACEPARENT.fullmatch(traceparent) else "",
        via=via,
        key_digest=key.digest,
    )


def request_id_of(request: Request) -> str:
    given = header(request, "X-Request-Id")
    if given and not given.isascii():
        raise bad_request("X-Request-Id must be printable ASCII.")
    return given or new_id()


def agreed(request: Request, name: str, in_body: str | None) -> str:
    """A value that may come in a header, in the body, or alike in both."""
    in_header = header(request, name)
    # The server blanks a header that is not ASCII, and a call with no user would run with the agent's own roles.
    if in_header == "":
        raise bad_request(f"{name} is empty or not ASCII. Leave it out, or write 张三 as {ENCODED}%E5%BC%A0%E4%B8%89.")
    if in_header is not None and in_body is not None and in_header != in_body:
        raise _disagreement(name)
    return in_header or in_body or ""


def header(request: Request, name: str) -> str | None:
    text = _utf8_header(request, name)
    try:
        return None if text is None else checked_id(text)
    except ValueError as error:
        raise bad_request(f"{name}: {error}.") from None


def _roles(request: Request, in_body: list[str] | None) -> tuple[str, ...]:
    if (text := _utf8_header(request, "Reach-Roles")) is None:
        return tuple(in_body or ())
    in_header = [role for each in text.split(",") if (role := each.strip())]
    if in_body is not None and set(in_body) != set(in_header):
        raise _disagreement("Reach-Roles")
    return tuple(in_header)


def _utf8_header(request: Request, name: str) -> str | None:
    raw: str | None = request.META.get(f"HTTP_{name.upper().replace('-', '_')}")
    if raw is None:
        return None
    try:
        # WSGI hands over a header's bytes as Latin-1.
        text = raw.encode("latin-1").decode().strip()
        encoded = text[: len(ENCODED)].upper() == ENCODED
        return unquote(text[len(ENCODED) :], errors="strict") if encoded else text
    except UnicodeError:
        raise bad_request(f"{name} is not UTF-8 text.") from None


def _disagreement(name: str) -> Exception:
    return bad_request(f"The header {name} disagrees with the body.", "context_mismatch")
