"""Tools as a model is shown them, in our own shape or a provider's."""

from collections.abc import Iterable
from typing import Any
from weakref import WeakKeyDictionary

from reach import formats
from reach.formats import Format, Offer
from registry.catalog import LiveTool

_entries: WeakKeyDictionary[LiveTool, dict[Format, dict[str, Any]]] = WeakKeyDictionary()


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
