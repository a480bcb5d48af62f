import re
from collections.abc import Iterator
from typing import Any

from django.db.models import Max, QuerySet
from django.utils.translation import gettext as _

from audit.models import ChangeLog
from reach import strict_json
from registry import access, grants, second_person
from registry.actions import targets
from registry.actions.base import Actor, changing, record
from registry.actions.groups import ensure_group
from registry.actions.services import save_service
from registry.definitions import ServiceDefinition, ToolDefinition, addresses
from registry.definitions.endpoint_checks import on_service
from registry.definitions.endpoints import Endpoint
from registry.errors import Fault, NotAllowed, invalid, refuse_any, with_nearest
from registry.models import Proposal, Publication, Revision, Service, Team, Tool


@changing()
def save_tool(actor: Actor, definition: ToolDefinition, *, publish: bool = True, from_file: bool = False) -> Tool:
    """Creates or replaces the tool of this name from a checked definition. A tool with no target is only a draft.

    A draft leaves the published revision and the switch as they are. What a person may not publish alone is saved as
    a draft that `is_waiting` for a second one. A file's tools come in any order, so its caller checks `lookup_faults`
    itself before it commits; and a file that says what is live already leaves someone's draft alone.
    """
    assert not definition.awaits_parameters, "`targets.completed` asks a server, so it comes before the transaction."
    tool = Tool.objects.select_related("published", "draft").filter(tenant=actor.tenant, name=definition.name).first()
    if tool:
        must_edit(actor, tool)
    elif actor.person and not (actor.operates or actor.person.is_owner):
        raise NotAllowed(_("Only owners and operators may add tools."))
    targets.must_choose_code(actor, tool, definition, publish=publish)
    definition, service = with_service(actor, definition, tool)
    tool = tool or _create(actor, definition)
    revision = _revision(actor, tool, definition, service)
    if not publish:
        _set_draft(actor, tool, revision)
    elif not definition.target:
        if not from_file:
            _must_be_unused(tool)
        _set_draft(actor, tool, revision)
        set_published(actor, tool, None, definition.enabled)
    elif actor.person and second_person.reasons(revision):
        _set_draft(actor, tool, revision)
        _ask_second_person(actor, revision)
    else:
        if tool.draft and revision == tool.published and not from_file:
            _set_draft(actor, tool, revision)
        set_published(actor, tool, revision, definition.enabled)
    if publish and not from_file:
        refuse_any(lookup_faults(actor, definition))
    return tool


def set_published(actor: Actor, tool: Tool, revision: Revision | None, enabled: bool, **noted: str) -> None:
    """For actions that have checked that the actor may. `noted` goes into the audit row."""
    before = _published_state(tool)
    if revision and revision != tool.published:
        copied = {"tenant_id": tool.tenant_id, "name": tool.name, "text": revision.text, "service": revision.service}
        Publication.objects.create(revision=revision, route=second_person.route(revision), by=actor.name, **copied)
        tool.draft = None
    tool.published, tool.enabled = revision, enabled
    tool.save()
    after = _published_state(tool)
    if record(actor, ChangeLog.Kind.TOOL, tool.name, before, after and after | noted):
        _assign_reviewers(actor, tool)


@changing()
def set_enabled(actor: Actor, tool: Tool, enabled: bool) -> None:
    must_edit(actor, tool)
    tool.refresh_from_db()
    if record(actor, ChangeLog.Kind.TOOL, tool.name, {"enabled": tool.enabled}, {"enabled": enabled}):
        tool.enabled = enabled
        tool.save(update_fields=["enabled"])


@changing()
def delete_tool(actor: Actor, tool: Tool) -> None:
    must_edit(actor, tool)
    _must_be_unused(tool)
    record(actor, ChangeLog.Kind.TOOL, tool.name, _published_state(tool) or tool.latest.document, None)
    tool.delete()


def must_edit(actor: Actor, tool: Tool) -> None:
    if not editable(actor).filter(pk=tool.pk).exists():
        raise NotAllowed(_("There is a tool named “%s” that you may not change.") % tool.name)


def lookup_faults(actor: Actor, definition: ToolDefinition) -> Iterator[Fault]:
    """Lookups run with the gateway's authority, so a publisher may name only read-only tools that they may use."""
    usable = editable(actor).exclude(published=None).select_related("published")
    for key, lookup in definition.lookups.items():
        found = usable.filter(name=lookup.tool).first()
        if not found or not found.published:
            message = _("There is no published tool “%s” that you may use.") % lookup.tool
            yield Fault(f"{key}.tool", with_nearest(message, lookup.tool, usable.values_list("name", flat=True)))
            continue
        other = found.published.definition
        if not other.is_read or other.confirmation_required:
            yield Fault(f"{key}.tool", _("“%s” must be read-only and need no approval.") % lookup.tool)
        for name in other.model_schema.undeclared(lookup.arguments):
            yield Fault(
                f"{key}.arguments",
                with_nearest(_("There is no parameter “%s”.") % name, name, other.model_schema.names),
            )
        for name in other.model_parameters.get("required", ()):
            if name not in lookup.arguments:
                yield Fault(f"{key}.arguments", _("The lookup needs a value for “%s”.") % name)


def editable(actor: Actor) -> QuerySet[Tool]:
    return access.editable_tools(actor.person) if actor.person else Tool.objects.filter(tenant=actor.tenant)


def _must_be_unused(tool: Tool) -> None:
    if users := tool.looked_up_by():
        raise invalid("", _("The tool “%s” uses this one for a check or a preview.") % users[0].definition.name)


def _create(actor: Actor, definition: ToolDefinition) -> Tool:
    tool = Tool.objects.create(
        tenant=actor.tenant, name=definition.name, enabled=definition.enabled, owner=actor.person
    )
    if actor.person:
        grants.give(actor.person, "own_tool", [tool])
    return tool


def with_service(actor: Actor, definition: ToolDefinition, tool: Tool | None) -> tuple[ToolDefinition, Service | None]:
    if not (endpoint := definition.endpoint):
        return definition, targets.checked_service(actor, definition, tool)
    if kept := tool and _service_if_unmoved(tool, endpoint):
        service = kept
    elif endpoint.service:
        service = targets.named_service(actor, definition)
    else:
        service = _service_of_origin(actor, targets.usable_services(actor), endpoint.url)
    placed = on_service(endpoint, definition.argument_names, service.definition)
    return definition.model_copy(update={"endpoint": placed}), service


def _service_if_unmoved(tool: Tool, endpoint: Endpoint) -> Service | None:
    """Someone who was granted a tool but not its service may change all of it but the address that it calls."""
    for revision in filter(None, (tool.draft, tool.published)):
        saved = revision.definition.endpoint
        if saved and (saved.service, saved.method, saved.url) == (endpoint.service, endpoint.method, endpoint.url):
            return revision.service
    return None


def _service_of_origin(actor: Actor, usable: QuerySet[Service], url: str) -> Service:
    if not (written := addresses.split_origin(url)[0]):
        raise invalid("endpoint.service", _("Name a service, or give an absolute URL."))
    origin = addresses.origin_of(written)
    found = [service for service in usable if service.definition.origin == origin]
    if len(found) > 1:
        names = ", ".join(service.name for service in found[:10])
        raise invalid("endpoint.service", _("Several services have this origin. Name one of: %s") % names)
    if found:
        return found[0]
    name = re.sub(r"\W+", "_", origin.partition("://")[2]).strip("_")[:64]
    if not actor.operates or Service.objects.filter(tenant=actor.tenant, name=name).exists():
        raise invalid("endpoint.url", _("No service that you may use has this origin. An operator can add one."))
    return save_service(actor, ServiceDefinition.parse({"name": name, "base_url": origin}))


def _revision(actor: Actor, tool: Tool, definition: ToolDefinition, service: Service | None) -> Revision:
    text = strict_json.dumps(definition.dump())
    for current in (tool.published, tool.draft):
        if current and current.text == text and current.service_id == (service and service.pk):
            return current
    number = (tool.revisions.aggregate(last=Max("number"))["last"] or 0) + 1
    return Revision.objects.create(tool=tool, number=number, text=text, service=service, author=actor.name)


def _set_draft(actor: Actor, tool: Tool, revision: Revision) -> None:
    earlier = tool.draft or tool.published
    record(actor, ChangeLog.Kind.DRAFT, tool.name, earlier.document if earlier else None, revision.document)
    if not tool.draft:
        tool.drafted_from = revision.number
    tool.draft = None if revision == tool.published else revision
    tool.save()
    if not tool.published:
        _assign_reviewers(actor, tool)


def _ask_second_person(actor: Actor, revision: Revision) -> None:
    Proposal.objects.filter(revision=revision).exclude(declined_by="").delete()
    proposal, is_new = Proposal.objects.get_or_create(revision=revision, defaults={"asked_by": actor.name})
    revision.proposal = proposal
    if is_new:
        state = {"revision": revision.number}
        record(actor, ChangeLog.Kind.DRAFT, revision.tool.name, state, state | {"second_person": "asked"})


def _assign_reviewers(actor: Actor, tool: Tool) -> None:
    """Until a tool is published, its draft says who decides a try. A draft makes no group."""
    names = (tool.published or tool.latest).definition.approval.reviewers
    existing = Team.objects.filter(tenant=actor.tenant, name__in=names)
    teams = [ensure_group(actor, Team, name) for name in names] if tool.published else existing
    grants.replace_holders(tool, "review_tool", [team.group for team in teams])


def _published_state(tool: Tool) -> dict[str, Any] | None:
    if not tool.published:
        return None
    return tool.published.document | {"enabled": tool.enabled, "revision": tool.published.number}
