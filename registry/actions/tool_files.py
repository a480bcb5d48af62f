"""Carries tools from one environment to another. Services stay behind: each environment has its own."""

from typing import Any

from django.utils.translation import gettext as _

from registry import access
from registry.actions import targets
from registry.actions.base import Actor, changing
from registry.actions.tools import save_tool
from registry.definitions import ToolDefinition
from registry.definitions.documents import parse_document, subject
from registry.errors import Fault, collecting, invalid, refuse_any
from registry.export import tool_document
from registry.models import Account, Tool


def tool_file(person: Account, tool: Tool) -> dict[str, Any]:
    """What is published, or else the draft, after those of its lookups that the person may see."""
    names = [lookup.tool for lookup in (tool.published or tool.latest).definition.lookups.values()]
    lookups = access.visible_tools(person).filter(name__in=names)
    return {"tools": [tool_document(each) for each in (*lookups, tool)]}


def draft_from_file(actor: Actor, given: Any, *, replace_drafts: bool) -> list[Tool]:
    """Saves the file's tools as drafts, all or none, and ignores whatever else it defines. May ask servers."""
    if isinstance(given, dict) and "tools" in given:
        given = {"tools": given["tools"]}
    elif isinstance(given, dict) and not given.keys() & {"name", "tool_name"}:
        given = {"tools": []}
    if not (definitions := parse_document(given, {}).tools):
        raise invalid("", _("The file defines no tools."))
    return _save_drafts(actor, targets.all_completed(actor, definitions), replace_drafts)


@changing()
def _save_drafts(actor: Actor, definitions: list[ToolDefinition], replace_drafts: bool) -> list[Tool]:
    faults: list[Fault] = []
    saved = []
    for definition in definitions:
        with collecting(faults, subject("tools", definition.name)):
            earlier = Tool.objects.filter(tenant=actor.tenant, name=definition.name).first()
            saved.append(tool := save_tool(actor, definition, publish=False))
            if earlier and earlier.draft_id not in (None, tool.draft_id) and not replace_drafts:
                raise invalid("", _("It has a draft here that the file would replace."))
    refuse_any(faults)
    return saved
