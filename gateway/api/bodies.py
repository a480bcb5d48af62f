"""Reads a request's JSON body within the limits, and writes the reply's."""

from typing import Any, TypeVar

from django.conf import settings
from pydantic import BaseModel, ConfigDict, ValidationError
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request

from gateway.api.errors import ApiError, bad_request
from reach import strict_json

# A client that is still sending when the connection closes may never see the 413.
MAX_DRAINED_BYTES = 16 * 1024 * 1024
_CHUNK_BYTES = 65_536


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


B = TypeVar("B", bound=BaseModel)


def read_body(request: Request, shape: type[B], *, optional: bool = False) -> B:
    return _shaped(read_json(request, b"{}" if optional else b""), shape)


def read_query(request: Request, shape: type[B]) -> B:
    return _shaped({name: value for name, value in request.query_params.items() if value}, shape)


def _shaped(given: Any, shape: type[B]) -> B:
    try:
        return shape.model_validate(given)
    except ValidationError as error:
        raise bad_request(" ".join(map(_sentence, error.errors()[:10]))) from None


def read_json(request: Request, if_empty: bytes = b"") -> Any:
    """Whatever its content type says: curl -d says it is a form."""
    try:
        return strict_json.loads((_read_bytes(request) or if_empty).decode("utf-8-sig"), settings.REACH_MAX_JSON_DEPTH)
    except UnicodeDecodeError:
        raise bad_request("The body is not UTF-8 text.", "invalid_json") from None
    except strict_json.BadJSON as error:
        raise bad_request(f"The body is not acceptable JSON: {error}.", "invalid_json") from None


def _read_bytes(request: Request) -> bytes:
    limit, meta = settings.REACH_MAX_BODY_BYTES, request.META
    # Django takes a chunked body, which has no Content-Length, to be empty.
    stream = meta["wsgi.input"] if meta.get("wsgi.input_terminated") else request._request
    chunks, size = [], 0
    while size <= limit + MAX_DRAINED_BYTES and (chunk := stream.read(_CHUNK_BYTES)):
        size += len(chunk)
        if size <= limit:
            chunks.append(chunk)
        if str(size) == meta.get("CONTENT_LENGTH"):
            break
    if size > limit:
        raise ApiError(413, "body_too_large", f"The body is larger than the limit of {limit} bytes.")
    return b"".join(chunks)


def _sentence(error: Any) -> str:
    field = ".".join(str(step)[:100] for step in error["loc"]) or "The body"
    known = {"extra_forbidden": "Not a known key", "model_type": "Must be a JSON object"}
    return f"{field}: {known.get(error['type'], error['msg'].removeprefix('Value error, '))}."


class JsonRenderer(BaseRenderer):
    media_type = "application/json"
    format = "json"
    charset = None

    def render(self, data: Any, accepted_media_type: str | None = None, renderer_context: Any = None) -> bytes:
        # Half of a surrogate pair cannot be UTF-8, and backslashreplace writes exactly its JSON escape.
        return b"" if data is None else strict_json.dumps(data).encode(errors="backslashreplace")
