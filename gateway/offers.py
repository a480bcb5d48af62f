"""Tools as a model is shown them, in our own shape or a provider's."""

from collections.abc import Iterable
from typing import Any
from weakref import WeakKeyDictionary

from gateway import builtin_tools, policy
from gateway.caller import Caller
from reach import formats
from reach.formats import Format, Offer
from registry.catalog import LiveTool

_entries: WeakKeyDictionary[LiveTool, dict[Format, dict[str, Any]]] = WeakKeyDictionary()


def shown_to(caller: Caller) -> list[LiveTool | Offer]:
    """An agent that searches may call all of its tools too; they are only kept out of its model's context."""
    if caller.agent.definition.discovery == "search":
        return with_standing_tools(caller, [])
    return [*policy.visible_tools(caller), *builtin_tools.offered(caller)]


def with_standing_tools(caller: Caller, found: list[LiveTool]) -> list[LiveTool | Offer]:
    pinned = filter(None, map(caller.agent.find, caller.agent.definition.pinned))
    allowed = [tool for tool in pinned if not policy.refusal(caller, tool.definition)]
    return [*dict.fromkeys([*found, *allowed]), *builtin_tools.offered(caller)]


def listed(tools: Iterable[LiveTool | Offer], form: Format | None = None) -> list[dict[str, Any]]:
    if form:
        return formats.tool_list(form, (_entry(tool, form) for tool in tools))
    return [_plain(tool if isinstance(tool, Offer) else _offer(tool)) for tool in tools]


def _entry(tool: LiveTool | Offer, form: Format) -> dict[str, Any]:
    if isinstance(tool, Offer):
        return formats.tool_entry(form, tool)
    made = _entries.setdefault(tool, {})
    return made.get(form) or made.setdefault(form, formats.tool_entry(form, _offer(tool)))


def _offer(live: LiveTool) -> Offer:
    tool = live.definition
    return Offer(tool.name, tool.description, tool.model_parameters, tool.returns, tool.is_read, tool.may_repeat)


def _plain(tool: Offer) -> dict[str, Any]:
    shown = {"name": tool.name, "description": tool.description, "parameters": tool.parameters, "enabled": True}
    return shown | {"returns": tool.returns} if tool.returns else shown
