"""Applies a whole file, all or nothing, and says what that changed."""

import json
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from django.db import transaction
from django.db.models import Max
from django.utils import timezone
from django.utils.translation import gettext as _

from audit.models import ChangeLog
from registry.actions import agents, services, targets, tools
from registry.actions.base import Actor, changing
from registry.actions.tenants import ensure_tenant
from registry.definitions import checks
from registry.definitions.documents import Document, subject
from registry.errors import Fault, collecting, invalid, refuse_any, suggesting
from registry.models import Agent, Service, Team, Tenant


@dataclass
class Report:
    changes: list[str] = field(default_factory=list)
    warnings: list[Fault] = field(default_factory=list)


def apply(document: Document, *, dry_run: bool = False) -> Report:
    """Raises Invalid with every fault found."""
    return _apply(_completed(document), dry_run)


def _completed(document: Document) -> Document:
    """May ask servers, so it comes before the transaction."""
    actor = Actor.command_line(Tenant.objects.filter(name=document.tenant).first() or Tenant(pk=0))
    return replace(document, tools=targets.all_completed(actor, document.tools, document.services))


@changing()
def _apply(document: Document, dry_run: bool) -> Report:
    mark = ChangeLog.objects.aggregate(last=Max("pk"))["last"] or 0
    actor = Actor.command_line(_tenant(document.tenant))
    _save(actor, document)
    changes = ChangeLog.objects.filter(tenant=actor.tenant.name, pk__gt=mark).order_by("pk")
    report = Report([line for change in changes for line in _describe(change, mark)], list(_warnings(actor, document)))
    transaction.set_rollback(dry_run)
    return report


def _tenant(name: str) -> Tenant:
    """A file may add a tenant, but not by misspelling one: its tools would go where nobody looks for them."""
    names = list(Tenant.objects.values_list("name", flat=True))
    if name not in names and (meant := [each for each in names if _folded(each) == _folded(name)]):
        raise invalid("tenant", suggesting(_("There is no “%s”.") % name, meant[0]))
    return ensure_tenant(name)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def _save(actor: Actor, document: Document) -> None:
    faults: list[Fault] = []
    for service in document.services:
        services.save_service(actor, service)
    for tool in document.tools:
        with collecting(faults, subject("tools", tool.name)):
            tools.save_tool(actor, tool, from_file=True)
    refuse_any(faults)
    for tool in document.tools:
        with collecting(faults, subject("tools", tool.name)):
            refuse_any(tools.lookup_faults(actor, tool) if tool.target else ())
    for role in document.roles:
        with collecting(faults, subject("roles", role.name)):
            agents.save_role(actor, role)
    for agent in document.agents:
        with collecting(faults, subject("agents", agent.name)):
            agents.save_agent(actor, agent)
    refuse_any(faults)


def _describe(change: ChangeLog, mark: int) -> Iterator[str]:
    keys = _changed_keys(change)
    detail = f" ({', '.join(keys)})" if change.action == ChangeLog.Action.UPDATE else ""
    yield f"{change.get_action_display()}: {change}{detail}"
    replaces_draft = change.kind == ChangeLog.Kind.TOOL and keys != ["enabled"]
    kinds = [change.kind, ChangeLog.Kind.DRAFT] if replaces_draft else [change.kind]
    history = ChangeLog.objects.filter(tenant=change.tenant, kind__in=kinds, name=change.name, pk__lte=mark)
    for edit in history.order_by("-pk")[:20]:
        if edit.source == ChangeLog.Source.COMMAND or edit.action == ChangeLog.Action.DELETE:
            break
        if lost := [key for key in _changed_keys(edit) if key in keys or edit.kind == ChangeLog.Kind.DRAFT]:
            when = f"{timezone.localtime(edit.at):%Y-%m-%d %H:%M}"
            told = {"who": edit.actor, "when": when, "keys": ", ".join(lost)}
            yield "  " + _("This replaces an edit by %(who)s at %(when)s (%(keys)s).") % told


def _changed_keys(change: ChangeLog) -> list[str]:
    before, after = json.loads(change.before or "{}"), json.loads(change.after or "{}")
    return [key for key in before | after if before.get(key) != after.get(key) and key != "revision"]


def _warnings(actor: Actor, document: Document) -> Iterator[Fault]:
    names = {service.name for service in document.services if service.auth}
    for service in Service.objects.filter(tenant=actor.tenant, encrypted_secret=""):
        if service.name in names:
            message = _("No secret is stored for this origin. Its calls fail until one is given.")
            yield Fault("auth", message, subject("services", service.name))
    for agent in Agent.objects.filter(tenant=actor.tenant, encrypted_callback_secret=""):
        if "callback" in agent.settings:
            yield Fault("callback", _("No callback is sent until it has a secret."), subject("agents", agent.name))
    empty = set(Team.objects.filter(tenant=actor.tenant, group__user=None).values_list("name", flat=True))
    for tool in document.tools:
        found = checks.warnings(tool)
        if not tool.target:
            found.append(Fault("", _("It has no target, so it was saved as a draft.")))
        if tool.approval.dump() and not tool.confirmation_required:
            found.append(Fault("approval", _("No call is held for approval until confirmation_required is set.")))
        for name in empty.intersection(tool.approval.reviewers):
            found.append(Fault("approval.reviewers", _("The group “%s” has no members yet.") % name))
        yield from (Fault(each.key, each.message, subject("tools", tool.name)) for each in found)
