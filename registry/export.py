"""What is published, as a document that `apply` takes."""

from collections.abc import Sequence
from typing import Any

from registry.actions.agents import agent_document, role_document
from registry.actions.base import by_names
from registry.definitions import addresses
from registry.models import Agent, Revision, Role, Service, Tenant, Tool


def export(tenant: Tenant, names: Sequence[str] = ()) -> dict[str, Any]:
    """The whole tenant, or the named tools with the services and lookups that they need."""
    published = Tool.objects.filter(tenant=tenant).exclude(published=None).select_related("published__service")
    tools = list(published)
    services = list(Service.objects.filter(tenant=tenant))
    if names:
        wanted = _with_lookups(by_names(published, names, ""), {tool.name: tool for tool in tools})
        tools = [tool for tool in tools if tool.name in wanted]
        services = [each for each in services if any(_revision(tool).service_id == each.pk for tool in tools)]
    document = {
        "tenant": tenant.name,
        "services": [service.definition.dump() for service in services],
        "tools": [tool_document(tool) for tool in tools],
    }
    if not names:
        present = {tool.name for tool in tools}
        document["roles"] = [_naming_only(role_document(each), present) for each in Role.objects.filter(tenant=tenant)]
        document["agents"] = [
            _naming_only(agent_document(each), present) for each in Agent.objects.filter(tenant=tenant)
        ]
    return {key: value for key, value in document.items() if value}


def tool_document(tool: Tool) -> dict[str, Any]:
    revision = _revision(tool)
    document = revision.document
    if revision.service and "endpoint" in document:
        origin, rest = addresses.split_origin(document["endpoint"]["url"])
        # The service may have moved since the tool was written.
        document["endpoint"]["url"] = (revision.service.definition.origin if origin else "") + rest
    return document if tool.enabled else document | {"enabled": False}


def _revision(tool: Tool) -> Revision:
    return tool.published or tool.latest


def _with_lookups(waiting: list[Tool], by_name: dict[str, Tool]) -> set[str]:
    wanted = set()
    while waiting:
        tool = waiting.pop()
        if tool.name not in wanted:
            wanted.add(tool.name)
            waiting += [
                by_name[each.tool] for each in _revision(tool).definition.lookups.values() if each.tool in by_name
            ]
    return wanted


def _naming_only(holder: dict[str, Any], tools: set[str]) -> dict[str, Any]:
    """Drafts are not exported, so a grant on one could not be applied elsewhere."""
    return holder | {
        key: [name for name in holder[key] if name in tools] for key in ("tools", "pinned") if key in holder
    }
