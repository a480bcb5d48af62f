"""What each MCP method answers."""

from functools import cache
from importlib import metadata
from typing import Any

from gateway import offers, pipeline
from gateway.call import Asked
from gateway.caller import Caller
from gateway.mcp import protocol
from gateway.mcp.protocol import Rpc, RpcError
from reach import formats

_CAPABILITIES: dict[str, Any] = {"tools": {"listChanged": False}}
# A list depends on the key and the end user, and an owner may change it at any moment.
_NOT_CACHED = {"ttlMs": 0, "cacheScope": "private"}
_INSTRUCTIONS = (
    "Every result has a status, and only ok and duplicate mean that the call was done. "
    "If it is pending_approval, tell the user and use reach_wait_for_call. "
    "If it is unknown, a write may have happened: never send it again."
)


def answer(rpc: Rpc, caller: Caller, idempotency_key: str) -> dict[str, Any]:
    """Raises RpcError."""
    match rpc.method, rpc.stateless:
        case "initialize", False:
            return _initialize(rpc)
        case "ping", False:
            return {}
        case "server/discover", True:
            about = {"capabilities": _CAPABILITIES, "instructions": _INSTRUCTIONS}
            result = {"supportedVersions": list(protocol.STATELESS_VERSIONS)} | about | _NOT_CACHED
        case "tools/list", _:
            result = _list(rpc, caller) | (_NOT_CACHED if rpc.stateless else {})
        case "tools/call", _:
            result = _call(rpc, caller, idempotency_key)
        case _:
            # To an earlier client, a 404 would mean that its session has ended.
            status = 404 if rpc.stateless else 200
            raise RpcError(protocol.METHOD_NOT_FOUND, "This server has no such method.", status=status)
    return result | {"resultType": "complete", "_meta": {protocol.SERVER_KEY: _server()}} if rpc.stateless else result


def _initialize(rpc: Rpc) -> dict[str, Any]:
    wanted, known = rpc.params.get("protocolVersion"), protocol.HANDSHAKE_VERSIONS
    return {
        "protocolVersion": wanted if wanted in known else known[0],
        "capabilities": _CAPABILITIES,
        "serverInfo": _server(),
        "instructions": _INSTRUCTIONS,
    }


def _list(rpc: Rpc, caller: Caller) -> dict[str, Any]:
    if rpc.params.get("cursor"):
        raise RpcError(protocol.INVALID_PARAMS, "The list has one page, so no cursor is valid.", status=200)
    return {"tools": offers.listed(offers.shown_to(caller), "mcp")}


def _call(rpc: Rpc, caller: Caller, idempotency_key: str) -> dict[str, Any]:
    if not isinstance(name := rpc.params.get("name"), str):
        raise RpcError(protocol.INVALID_PARAMS, "params.name must be the name of a tool.", status=200)
    arguments = rpc.params.get("arguments")
    envelope = pipeline.execute(caller, Asked(name, arguments, idempotency_key=idempotency_key))
    (result,) = formats.result_messages("mcp", [(formats.ProviderCall(None, name, arguments), envelope)])
    return result


@cache
def _server() -> dict[str, str]:
    return {"name": "agent-reach", "version": metadata.version("agent-reach-server")}
