"""A person trying a tool in the admin, as the pipeline sees them: an agent that has that one tool."""

from typing import Any

from audit import database
from gateway.caller import Caller
from gateway.models import Entry
from reach import strict_json
from registry import access, catalog
from registry.catalog import LiveAgent, LiveTool
from registry.definitions import AgentDefinition
from registry.models import Account, Revision

# No real agent has this id.
AGENT_ID = 0


def trial_caller(
    person: Account,
    revision: Revision,
    user_id: str = "",
    roles: tuple[str, ...] = (),
    attributes: dict[str, Any] | None = None,
) -> Caller:
    """The person may play any end user. The page must have checked that they may change the tool."""
    agent = _agent(person, revision, roles)
    return Caller(agent, user_id, claimed_roles=roles, attributes=attributes or {}, via="try", person_id=person.pk)


@database.reads
def agent_of(entry: Entry) -> LiveAgent | None:
    """For a held try. None once the person may no longer make it, or the revision tried is no longer current."""
    person, revision = Account.objects.filter(pk=entry.person_id or 0, is_active=True).first(), entry.revision
    tool = access.editable_tools(person).filter(pk=entry.tool_id or 0).first() if person else None
    if not person or not revision or not tool or revision.pk not in (tool.published_id, tool.draft_id):
        return None
    return _agent(person, Revision.objects.get(pk=revision.pk), tuple(entry.request["roles"]))


def _agent(person: Account, revision: Revision, roles: tuple[str, ...]) -> LiveAgent:
    live, tool = catalog.current(), revision.tool
    text = strict_json.dumps(revision.document | _approval(person, revision))
    tried = LiveTool(
        tool.pk, tool.name, revision.pk, revision.number, text, live.services.get(revision.service_id or 0)
    )
    definition = AgentDefinition.model_construct(
        name=f"try:{person.username}"[:64], level="admin", roles=list(roles), user_roles=list(roles)
    )
    tools = live.tools.get(tool.tenant_id, {}) | {tool.name: tried}
    return LiveAgent(AGENT_ID, tool.tenant_id, tool.tenant.name, definition, {tool.pk}, set(), tools)


def _approval(person: Account, revision: Revision) -> dict[str, Any]:
    """A try has no end user to confirm it, and an unpublished write must not be a way around an approval."""
    published = revision.tool.published
    keys: dict[str, Any] = {"approval": revision.document.get("approval", {})}
    if revision != published:
        target = revision.definition.target
        if published and published.definition.confirmation_required:
            keys = {"confirmation_required": True, "approval": published.document.get("approval", {})}
        elif not person.operates and not (target and target.reads_by_default and revision.definition.is_read):
            keys["confirmation_required"] = True
    return keys | {"approval": keys["approval"] | {"by": "reviewer"}}
