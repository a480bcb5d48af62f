"""On whose behalf cases are tried."""

from collections.abc import Collection
from dataclasses import replace

from django.utils.translation import gettext as _

from gateway.caller import Caller
from registry import catalog
from registry.actions.base import by_names
from registry.catalog import LiveAgent
from registry.definitions import AgentDefinition
from registry.errors import invalid
from registry.models import Agent, Tenant


def as_agent(tenant: Tenant, name: str) -> Caller:
    """With every role that the agent or one of its users may have."""
    (stored,) = by_names(Agent.objects.filter(tenant=tenant), [name], "--agent")
    if not (agent := catalog.latest().agents.get(stored.pk)):
        raise invalid("--agent", _("This agent is switched off."))
    roles = [*agent.definition.roles, *agent.definition.user_roles]
    return Caller(replace(agent, definition=agent.definition.model_copy(update={"roles": roles})), via="eval")


def with_tools(tenant: Tenant, tool_ids: Collection[int] | None = None) -> Caller:
    """An agent that may call these of the tenant's live tools, or all of them."""
    tools = catalog.latest().tools.get(tenant.pk, {})
    roles = sorted({role for tool in tools.values() for role in tool.definition.permission.roles})
    definition = AgentDefinition(name="eval", level="admin", roles=roles)
    granted = {tool.id for tool in tools.values()} if tool_ids is None else set(tool_ids)
    return Caller(LiveAgent(0, tenant.pk, tenant.name, definition, granted, set(), tools), via="eval")
