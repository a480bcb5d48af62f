"""Tools of the gateway itself. Each reaches only what its caller could reach through the API."""

from collections.abc import Callable
from typing import Any

from django.conf import settings

from gateway import discovery
from gateway.call import Call
from gateway.caller import Caller
from gateway.envelope import Refused, Result
from gateway.ledger import reading
from gateway.limits import rates
from gateway.recording import record
from gateway.results import paging, stored
from gateway.results.shortening import shortened
from reach import model_output, strict_json
from reach.arguments import BadArguments, Schema, fit
from reach.formats import Offer

MAX_PAGE_CHARS = 8000
DEFAULT_WAIT_SECONDS = 20


def _offer(name: str, description: str, required: str, /, *, read_only: bool = True, **properties: Any) -> Offer:
    parameters = {"type": "object", "properties": properties, "required": [required]}
    return Offer(name, description, parameters, read_only=read_only, idempotent=read_only)


def _text(description: str) -> dict[str, Any]:
    return {"type": "string", "description": description}


def _count(description: str, least: int) -> dict[str, Any]:
    return {"type": "integer", "minimum": least, "description": description}


READ = _offer(
    "reach_read_result",
    "Read more of a result that came back truncated, with a result_id. Use it instead of calling that tool again.",
    "result_id",
    result_id=_text("The result_id of the truncated result."),
    select=_text("JMESPath that picks a part of it, such as items[?stock < `5`].name"),
    offset=_count("How many items, fields or lines to pass over.", 0),
    limit=_count(f"How many to read; {paging.DEFAULT_LIMIT} by default.", 1),
)
WAIT = _offer(
    "reach_wait_for_call",
    "Wait for a call whose status is pending_approval or running, and get its current result. Sends nothing again.",
    "call_id",
    call_id=_text("The call_id of that call."),
    seconds=_count(f"How long to wait; {DEFAULT_WAIT_SECONDS} by default, {reading.MAX_WAIT_SECONDS} at most.", 0),
)
SEARCH = _offer(
    "reach_search_tools",
    "Find more tools than those listed. Search before you say that something cannot be done, "
    "and run what you find with reach_call_tool.",
    "query",
    query=_text("What is to be done, in a sentence."),
    limit=_count(f"How many tools to return; {discovery.DEFAULT_LIMIT} by default.", 1),
)
# Many clients let a model call only what was listed.
CALL = _offer(
    "reach_call_tool",
    "Run a tool that reach_search_tools found.",
    "name",
    read_only=False,
    name=_text("The tool's name."),
    arguments={"type": "object", "description": "Its arguments, as its parameters describe them."},
)
_SCHEMAS = {offer.name: Schema(offer.parameters) for offer in (READ, WAIT, SEARCH, CALL)}


def offered(caller: Caller) -> list[Offer]:
    agent = caller.agent
    if not (agent.definition.builtin_tools or caller.via == "mcp"):
        return []
    offers = [READ, WAIT, SEARCH, CALL] if agent.definition.discovery == "search" else [READ, WAIT]
    # A registered tool keeps its name.
    return [offer for offer in offers if not agent.find(offer.name)]


def unwrap(call: Call) -> None:
    """Turns a use of CALL into the call that it holds, so every rule and the audit see that one."""
    if _meant(call) is not CALL:
        return
    # Not by `fit`, which would read the arguments more loosely than a direct call's are read.
    name, strays = call.arguments.get("name"), call.arguments.keys() - {"name", "arguments"}
    if strays or not isinstance(name, str):
        raise Refused("parse_error", f'Give {CALL.name} only "name" and "arguments", with every argument inside that.')
    call.name = name[:200]
    call.arguments = model_output.read_arguments(call.arguments.get("arguments"), settings.REACH_MAX_JSON_DEPTH)


def answer(call: Call) -> Result | None:
    """None if the call is for a registered tool."""
    if not (offer := _meant(call)) or offer is CALL:
        return None
    call.name = offer.name
    try:
        fitted = fit(_SCHEMAS[offer.name], call.arguments, read_only=True)
    except BadArguments as error:
        raise Refused.for_arguments(error) from None
    call.arguments, call.repairs, call.dropped = fitted.arguments, fitted.repairs, fitted.dropped
    if call.asked.dry_run:
        return Result(status="ok", data={"arguments": call.arguments, "needs_approval": False})
    rates.take_for_agent(call)
    return _HANDLERS[offer.name](call, **call.arguments)


def _meant(call: Call) -> Offer | None:
    if "reach_" not in (call.name or ""):
        return None
    names = list(model_output.names_to_try(call.name or ""))
    return next((offer for offer in offered(call.caller) if offer.name in names), None)


def _read(call: Call, result_id: str, select: str = "", offset: int = 0, limit: int = paging.DEFAULT_LIMIT) -> Result:
    try:
        whole = stored.load(call.caller, result_id)
        chosen = paging.selected(whole, select) if select else whole
    except stored.NoSuchResult:
        raise _bad("result_id", "There is no such result, or it has expired. Call the tool again.") from None
    except paging.BadSelect as error:
        raise _bad("select", str(error)) from None
    offset, limit = int(offset), min(int(limit), paging.MAX_LIMIT)
    # Fewer whole items serve a model better than many cut ones.
    while _too_long(page := paging.page(chosen, "", offset, limit)) and limit > 1:
        limit //= 2
    data: dict[str, Any] = {**page, "data": shortened(page["data"], MAX_PAGE_CHARS, MAX_PAGE_CHARS)}
    if data["data"] != page["data"]:
        data["truncated"] = True
    if offset + limit < page["total"]:
        data["next_offset"] = offset + limit
    _record(call, {"total": page["total"]})
    return Result(status="ok", data=data)


def _too_long(page: paging.Page) -> bool:
    return len(strict_json.dumps(page["data"])) > MAX_PAGE_CHARS


def _wait(call: Call, call_id: str, seconds: int = DEFAULT_WAIT_SECONDS) -> Result:
    if not (entry := reading.wait_for(call.caller, call_id, seconds)):
        raise _bad("call_id", "There is no such call. Only writes and held calls can be waited for.")
    _record(call, {"status": entry.status})
    # The envelope is that call's own: an `ok` around a rejection would be read as a success.
    call.id, call.name, call.attempts, call.replayed = entry.id, entry.tool_name, entry.attempts, True
    return entry.result


def _search(call: Call, query: str, limit: int = discovery.DEFAULT_LIMIT) -> Result:
    found = discovery.search(call.caller, query, min(int(limit), discovery.MAX_LIMIT))
    discovery.record_search(call, found, found.reason)
    tools = [
        {"name": tool.name, "description": tool.definition.description, "parameters": tool.definition.model_parameters}
        for tool in found.tools
    ]
    return Result(status="ok", data={"tools": tools})


def _record(call: Call, outline: dict[str, Any]) -> None:
    """Not the data: it may repeat sensitive arguments of the call that it came from, which are not known here."""
    record(call, Result(status="ok", data=outline))
    call.recorded = True


def _bad(field: str, message: str) -> Refused:
    return Refused("validation_error", f"{field}: {message}", details=[{"field": field, "message": message}])


_HANDLERS: dict[str, Callable[..., Result]] = {READ.name: _read, WAIT.name: _wait, SEARCH.name: _search}
