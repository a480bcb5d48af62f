"""A person trying a tool in the admin, as the pipeline sees them: an agent that has that one tool."""

import re
from dataclasses import dataclass
from typing import Any

from audit import database
from gateway.caller import Caller
from gateway.models import Entry
from reach import strict_json
from registry import access, catalog, second_person
from registry.actions.base import Actor
from registry.actions.tools import lookup_faults
from registry.catalog import LiveAgent, LiveTool
from registry.definitions import AgentDefinition, ToolDefinition
from registry.models import Account, Revision

# No real agent has this id.
AGENT_ID = 0
_CALLER = re.compile(r"\b(user|agent)\b")


@dataclass(frozen=True)
class Trial:
    person: Account
    revision: Revision
    # The revision as it is tried: never less guarded than what is live.
    definition: ToolDefinition
    # Why it cannot be sent at all. A dry run is still possible.
    obstacles: list[str]

    def caller(
        self, user_id: str = "", roles: tuple[str, ...] = (), attributes: dict[str, Any] | None = None
    ) -> Caller:
        """The person may play any end user."""
        played: dict[str, Any] = {"claimed_roles": roles, "attributes": attributes or {}}
        return Caller(self.agent(roles), user_id, via="try", person_id=self.person.pk, **played)

    def agent(self, roles: tuple[str, ...]) -> LiveAgent:
        live, revision, tool = catalog.current(), self.revision, self.revision.tool
        text, service = strict_json.dumps(self.definition.dump()), live.services.get(revision.service_id or 0)
        tried = LiveTool(tool.pk, tool.name, revision.pk, revision.number, text, service)
        definition = AgentDefinition.model_construct(
            name=f"try:{self.person.username}"[:64], level="admin", roles=list(roles), user_roles=list(roles)
        )
        tools = live.tools.get(tool.tenant_id, {}) | {tool.name: tried}
        return LiveAgent(AGENT_ID, tool.tenant_id, tool.tenant.name, definition, {tool.pk}, set(), tools)


def trial_of(person: Account, revision: Revision) -> Trial:
    """The person must be one who may change the tool."""
    published = revision.tool.published
    document: dict[str, Any] = revision.document | {"cache": {}}
    if published and published != revision:
        document |= _kept_guards(published.definition, revision.definition)
    if _needs_reviewer(revision):
        document["confirmation_required"] = True
    definition = ToolDefinition.model_validate(document)
    obstacles = []
    if revision != published:
        obstacles = second_person.looser_guards(revision, definition)
        obstacles += [fault.message for fault in lookup_faults(Actor.of(person), revision.definition)]
    # A try has no end user to confirm it.
    approval = definition.approval.model_copy(update={"by": "reviewer"})
    return Trial(person, revision, definition.model_copy(update={"approval": approval}), obstacles)


@database.reads
def agent_of(entry: Entry) -> LiveAgent | None:
    """For a held try. None once the person may no longer make it, or the revision tried is no longer current."""
    person = Account.objects.filter(pk=entry.person_id or 0, is_active=True).first()
    if person and person.is_superuser:
        person.tenant_id = entry.tenant_id
    tool = access.editable_tools(person).filter(pk=entry.tool_id or 0).first() if person else None
    if not person or not tool or not entry.revision_id or entry.revision_id not in (tool.published_id, tool.draft_id):
        return None
    trial = trial_of(person, tool.revisions.get(pk=entry.revision_id))
    return None if trial.obstacles else trial.agent(tuple(entry.request["roles"]))


def asks_who_calls(tool: ToolDefinition) -> bool:
    conditions = [str(tool.confirmation_required), *(rule.allow_if for rule in tool.permission.rules)]
    conditions += [source for lookup in tool.lookups.values() for source in lookup.arguments.values()]
    conditions += [check.exists_if for check in tool.checks]
    return bool(tool.permission.roles or tool.inject or any(map(_CALLER.search, conditions)))


def _kept_guards(live: ToolDefinition, draft: ToolDefinition) -> dict[str, Any]:
    """Those of the live tool's guards that fit any draft of it."""
    approval = live.approval if live.confirmation_required or live.approval.reviewers else draft.approval
    return {
        # Whatever a draft says, it is the live tool's reviewers who decide.
        "approval": approval.dump() | {"reviewers": live.approval.reviewers},
        "response": draft.response.dump() | {"mask": list(dict.fromkeys(draft.response.mask + live.response.mask))},
        "sensitive": list(dict.fromkeys(draft.sensitive + live.sensitive)),
        "rate_limit": draft.rate_limit.dump() | live.rate_limit.dump(),
        "max_concurrency": live.max_concurrency or draft.max_concurrency,
    }


def _needs_reviewer(revision: Revision) -> bool:
    """Whether every try is held, whatever the revision's own condition says."""
    tried, published = revision.definition, revision.tool.published
    required = (published or revision).definition.confirmation_required
    # The person chooses whom to play, and so would choose whether such a condition holds.
    if _CALLER.search(str(tried.confirmation_required)) or (required and required != tried.confirmation_required):
        return True
    if second_person.is_waived(revision.service) or not second_person.may_write(tried):
        return False
    return revision != published or (not tried.is_read and asks_who_calls(tried))
