"""Binds an approval to the way its call would be sent."""

from contextlib import suppress

from audit import signatures
from gateway import trial
from gateway.models import Entry
from reach.strict_json import canonical
from registry import catalog
from registry.catalog import LiveAgent, LiveTool
from registry.encryption import Undecryptable

OUTDATED = "The tool, its service or the agent changed after this call was asked for. Ask again if it is still wanted."


def route_digest(tool: LiveTool) -> str:
    return signatures.digest(_route(tool))


def is_route_of(entry: Entry, tool: LiveTool | None) -> bool:
    return tool is not None and entry.route_digest in signatures.digests(_route(tool))


def _route(tool: LiveTool) -> str:
    """All that decides, given the arguments, what is sent, to where, as whom and how often. Wording is left out."""
    definition = tool.definition
    target = (
        definition.target.model_dump(mode="json", exclude_defaults=True, exclude={"timeout_ms"})
        if definition.target
        else None
    )
    route: list[object] = [
        tool.id,
        target,
        definition.inject,
        definition.is_read,
        definition.may_repeat,
        definition.approval.by,
    ]
    if service := tool.service:
        route.append(
            service.definition.model_dump(
                mode="json", exclude_defaults=True, include={"base_url", "internal", "auth", "descriptor_set"}
            )
        )
        with suppress(Undecryptable):
            route.append(service.secret)
    return canonical(route)


def asker(entry: Entry) -> LiveAgent | None:
    """The agent as it is now."""
    return trial.agent_of(entry) if entry.person_id else catalog.current().agents.get(entry.agent_id or 0)


def current_tool(entry: Entry) -> LiveTool | None:
    agent = asker(entry)
    return agent.tenant_tools.get(entry.tool_name) if agent else None


def is_current(entry: Entry) -> bool:
    if is_route_of(entry, current_tool(entry)):
        return True
    # The call may have been held on another node, under a change that this process has not seen yet.
    catalog.latest()
    return is_route_of(entry, current_tool(entry))
