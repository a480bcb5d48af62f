from typing import Any, Literal
from urllib.parse import urlsplit

from django.conf import settings
from django.http.request import validate_host
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse
from pydantic import BaseModel, RootModel
from rest_framework.request import Request
from rest_framework.response import Response

from gateway.api.bodies import read_json
from gateway.api.context import agreed
from gateway.api.description import CONTEXT_HEADERS, Error, described
from gateway.api.errors import ApiError
from gateway.api.execute import IDEMPOTENCY_HEADER
from gateway.api.views import KeyedView
from gateway.batches.plan import key_at
from gateway.mcp import methods, protocol
from gateway.mcp.protocol import RpcError
from gateway.recording import record_bad_request


class RpcRequest(BaseModel):
    jsonrpc: Literal["2.0"]
    id: str | int | None = None
    method: str
    params: dict[str, Any] | None = None


class RpcFault(BaseModel):
    code: int
    message: str
    data: Any = None


class RpcReply(BaseModel):
    jsonrpc: Literal["2.0"]
    id: str | int | None
    result: dict[str, Any] | None = None
    error: RpcFault | None = None


class RpcRefusal(RootModel[RpcReply | Error]):
    pass


_HEADERS = [
    OpenApiParameter(protocol.VERSION_HEADER, str, "header", description="The revision in use."),
    OpenApiParameter("Mcp-Method", str, "header", description="From 2026-07-28: the body's method."),
    OpenApiParameter("Mcp-Name", str, "header", description="From 2026-07-28: the name of the tool that is called."),
]


class McpView(KeyedView):
    via = "mcp"

    @described(
        "mcp",
        "List and call tools over the Model Context Protocol",
        RpcReply,
        body=RpcRequest,
        parameters=[*_HEADERS, *CONTEXT_HEADERS, IDEMPOTENCY_HEADER],
        examples={"List the tools": {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}},
        replies={
            202: OpenApiResponse(None, "A notification was accepted."),
            400: OpenApiResponse(RpcRefusal, "The message, or a header, is malformed."),
            404: OpenApiResponse(RpcReply, "From 2026-07-28: there is no such method."),
        },
    )
    def post(self, request: Request) -> Response:
        """Revision 2026-07-28, and the earlier ones that begin with `initialize`. There is no session and no stream."""
        _check_origin(request)
        try:
            body = read_json(request)
        except ApiError as error:
            record_bad_request(self.bare_caller(), str(error))
            if error.status != 400:
                raise
            return Response(RpcError(protocol.PARSE_ERROR, str(error)).reply(None), 400)
        if not _is_batch(request, body):
            return Response(*self._reply(body))
        replies = [reply for reply, _ in map(self._reply, body, range(len(body))) if reply]
        return Response(replies or None, 200 if replies else 202)

    def _reply(self, message: Any, place: int | None = None) -> tuple[dict[str, Any] | None, int]:
        request_id = protocol.id_of(message)
        try:
            if not (rpc := protocol.read(message, self.request.headers)):
                return None, 202
            key = agreed(self.request, "Idempotency-Key", None)
            result = methods.answer(rpc, self.caller(), key if place is None else key_at(key, place))
        except (RpcError, ApiError) as error:
            if isinstance(message, dict) and message.get("method") == "tools/call":
                record_bad_request(self.bare_caller(), str(error))
            if isinstance(error, ApiError):
                raise
            return error.reply(request_id), error.status
        return {"jsonrpc": "2.0", "id": request_id, "result": result}, 200


def _is_batch(request: Request, body: Any) -> bool:
    version = request.headers.get(protocol.VERSION_HEADER, protocol.BATCH_VERSION)
    return (
        isinstance(body, list) and version == protocol.BATCH_VERSION and 0 < len(body) <= settings.REACH_MAX_BATCH_CALLS
    )


def _check_origin(request: Request) -> None:
    """MCP demands this, against pages that rebind their name to a local address."""
    if (origin := request.headers.get("Origin")) is None:
        return
    try:
        host = urlsplit(origin).hostname or ""
    except ValueError:
        host = ""
    if not host or not validate_host(f"[{host}]" if ":" in host else host, settings.ALLOWED_HOSTS):
        raise ApiError(403, "bad_origin", "Requests from pages of this origin are not allowed.")
