"""The service that a tool's target names, and who may choose that target."""

from collections.abc import Iterable
from typing import Any

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from audit import database
from registry import access, encryption, introspection
from registry.actions.base import Actor, by_names
from registry.actions.services import needs_new_secret
from registry.catalog import LiveService
from registry.definitions import ServiceDefinition, ToolDefinition, target_checks
from registry.definitions.documents import subject
from registry.definitions.service_checks import service_faults
from registry.errors import Fault, NotAllowed, collecting, refuse_any
from registry.models import Service, Tool


def usable_services(actor: Actor) -> QuerySet[Service]:
    return access.usable_services(actor.person) if actor.person else Service.objects.filter(tenant=actor.tenant)


def named_service(actor: Actor, definition: ToolDefinition) -> Service:
    (service,) = by_names(usable_services(actor), [definition.service_name or ""], f"{definition.target_key}.service")
    refuse_any(target_checks.kind_faults(definition, service.definition))
    return service


def checked_service(actor: Actor, definition: ToolDefinition, tool: Tool | None) -> Service | None:
    """For every target but an endpoint. Raises Invalid."""
    service = None if not definition.service_name else _kept(tool, definition) or named_service(actor, definition)
    if definition.python:
        refuse_any(target_checks.module_faults(definition.python.module, "python.function"))
    elif definition.sql and service:
        refuse_any(target_checks.query_faults(definition.sql, definition.argument_names, service.definition))
    elif definition.grpc and service:
        refuse_any(target_checks.procedure_faults(definition.grpc, definition.argument_names, service.definition))
    return service


def must_choose_code(actor: Actor, tool: Tool | None, definition: ToolDefinition, *, publish: bool) -> None:
    """An owner may edit the rest of such a tool, around the code that an operator has published or drafted."""
    if actor.operates or not (wanted := _code(definition)):
        return
    chosen = [tool.published, None if publish else tool.draft] if tool else []
    if not any(revision and _code(revision.definition) == wanted for revision in chosen):
        raise NotAllowed(_("Only an operator may choose a function, write SQL, or change whether they are read-only."))


def completed(actor: Actor, definition: ToolDefinition, coming: Iterable[ServiceDefinition] = ()) -> ToolDefinition:
    """Gives a gRPC tool that has no parameters those of its request. `coming` are services about to be saved."""
    if not definition.awaits_parameters:
        return definition
    return introspection.with_parameters(definition, service_to_ask(actor, definition, coming))


def all_completed(
    actor: Actor, definitions: Iterable[ToolDefinition], coming: Iterable[ServiceDefinition] = ()
) -> list[ToolDefinition]:
    faults: list[Fault] = []
    found = []
    for definition in definitions:
        with collecting(faults, subject("tools", definition.name)):
            found.append(completed(actor, definition, coming))
    refuse_any(faults)
    return found


def declared_parameters(actor: Actor, definition: ToolDefinition) -> dict[str, Any]:
    must_choose_code(actor, None, definition, publish=False)
    service = service_to_ask(actor, definition) if definition.service_name else None
    return introspection.READERS[definition.target_key](definition.target, service)


@database.reads
def service_to_ask(actor: Actor, definition: ToolDefinition, coming: Iterable[ServiceDefinition] = ()) -> LiveService:
    if not (service := next((each for each in coming if each.name == definition.service_name), None)):
        named = named_service(actor, definition)
        return LiveService(named.pk, named.version, named.definition, named.encrypted_secret)
    refuse_any([*target_checks.kind_faults(definition, service), *service_faults(service)])
    stored = usable_services(actor).filter(name=service.name).first()
    kept = stored.encrypted_secret if stored and not needs_new_secret(stored.definition, service) else ""
    return LiveService(0, 0, service, encryption.encrypt((service.auth and service.auth.secret) or "") or kept)


def _kept(tool: Tool | None, definition: ToolDefinition) -> Service | None:
    """Someone who was granted a tool but not its service may change all of it but what it runs."""
    revisions = filter(None, (tool.draft, tool.published)) if tool else ()
    return next((each.service for each in revisions if each.definition.aim == definition.aim), None)


def _code(definition: ToolDefinition) -> tuple[object, ...] | None:
    return (definition.aim, definition.is_read) if definition.python or definition.sql else None
