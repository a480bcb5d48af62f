"""A tool's way from draft to live. Each action names the revision that its actor saw, and fails if that has moved."""

from django.utils.translation import gettext as _

from audit.models import ChangeLog
from registry import second_person
from registry.actions import tools
from registry.actions.base import Actor, changing, record
from registry.definitions import ToolDefinition
from registry.definitions.base import Part, Text
from registry.errors import Fault, Invalid, NotAllowed, invalid, refuse_any
from registry.models import Proposal, Revision, Tool


class Outdated(Invalid):
    """Someone else changed the tool after the actor opened it."""


class _Decline(Part):
    comment: Text


@changing()
def add_tool(actor: Actor, definition: ToolDefinition, *, publish: bool) -> Tool:
    """Unlike `save_tool`, never replaces one."""
    if Tool.objects.filter(tenant=actor.tenant, name=definition.name).exists():
        raise invalid("name", _("There is already a tool with this name."))
    return _save(actor, definition, publish)


@changing()
def edit_tool(actor: Actor, tool: Tool, definition: ToolDefinition, *, seen: int, publish: bool) -> Tool:
    """Leaves the switch as it is."""
    _must_be_current(actor, tool, seen)
    if definition.name != tool.name:
        raise invalid("name", _("A tool keeps its name, because agents and the audit know it by that."))
    _save(actor, definition.model_copy(update={"enabled": tool.enabled}), publish)
    tool.refresh_from_db()
    return tool


def publish_draft(actor: Actor, tool: Tool, *, seen: int) -> Tool:
    return edit_tool(actor, tool, tool.latest.definition, seen=seen, publish=True)


def roll_back(actor: Actor, revision: Revision, *, seen: int) -> Tool:
    """Publishes a copy of an earlier revision, under the same rules as any other change."""
    return edit_tool(actor, revision.tool, revision.definition, seen=seen, publish=True)


@changing()
def discard_draft(actor: Actor, tool: Tool, *, seen: int) -> None:
    _must_be_current(actor, tool, seen)
    if not tool.published:
        raise invalid("", _("This tool was never published, so its draft is all there is. Delete the tool instead."))
    if not tool.draft:
        raise Outdated(Fault("", _("There is no draft to discard. Revision %d is the one that agents call.") % seen))
    record(actor, ChangeLog.Kind.DRAFT, tool.name, tool.draft.document, None)
    tool.draft = None
    tool.save()


@changing()
def approve_draft(actor: Actor, tool: Tool, *, seen: int) -> None:
    proposal = _proposal_to_judge(actor, tool, seen)
    draft = proposal.revision
    # The service, or a tool that it looks up, may have changed while it waited.
    tools.with_service(actor, draft.definition, tool)
    refuse_any(tools.lookup_faults(actor, draft.definition))
    tools.set_published(actor, tool, draft, tool.enabled, asked_by=proposal.asked_by)


@changing()
def decline_draft(actor: Actor, tool: Tool, comment: str, *, seen: int) -> None:
    proposal = _proposal_to_judge(actor, tool, seen)
    proposal.declined_by, proposal.comment = actor.name, _Decline.parse({"comment": comment}).comment
    proposal.save()
    before = {"revision": seen, "second_person": "asked"}
    record(actor, ChangeLog.Kind.DRAFT, tool.name, before, before | {"second_person": "declined", "comment": comment})


def _save(actor: Actor, definition: ToolDefinition, publish: bool) -> Tool:
    if publish and not definition.target:
        raise invalid("endpoint.service", _("Choose a service and a path before you publish. A draft can do without."))
    return tools.save_tool(actor, definition, publish=publish)


def _must_be_current(actor: Actor, tool: Tool, seen: int) -> None:
    tools.must_edit(actor, tool)
    tool.refresh_from_db()
    if tool.latest.number != seen:
        raise Outdated(Fault("", _("Nothing was changed, because someone else changed this tool after you opened it.")))


def _proposal_to_judge(actor: Actor, tool: Tool, seen: int) -> Proposal:
    _must_be_current(actor, tool, seen)
    if not tool.proposal or not tool.is_waiting:
        raise invalid("", _("This draft is not waiting for a second person."))
    if actor.person and not second_person.may_be_second(actor.person, tool):
        raise NotAllowed(_("You wrote this draft or asked to publish it, so someone else has to decide."))
    return tool.proposal
