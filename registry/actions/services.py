import hashlib
from typing import Any

from django.db.models import Q
from django.utils.translation import gettext as _

from audit.models import ChangeLog
from registry import encryption, grants
from registry.actions.base import Actor, by_names, changing, record
from registry.definitions import ServiceDefinition
from registry.definitions.service_checks import service_faults
from registry.errors import invalid, refuse_any
from registry.models import Account, Service, Team, Tool


@changing()
def save_service(actor: Actor, definition: ServiceDefinition) -> Service:
    """Creates or replaces the service of this name. The stored secret stays, unless it would go to a new origin."""
    actor.must_operate()
    service = Service.objects.filter(tenant=actor.tenant, name=definition.name).first()
    earlier = service.definition if service else None
    if _reaches_further_inside(earlier, definition):
        actor.must_be_superuser(_("Only a superuser may make a service internal, or move an internal one."))
    refuse_any(service_faults(definition))
    if service and earlier and earlier.target_key != definition.target_key and (names := _tools_of(service)):
        raise invalid("base_url", _("These tools need the service to stay of its kind: %s") % names)
    before = _state(service) if service else None
    service = service or Service(tenant=actor.tenant, name=definition.name)
    service.settings = {key: value for key, value in definition.dump().items() if key != "name"}
    given = definition.auth and definition.auth.secret
    replaced = bool(given) and not encryption.holds(service.encrypted_secret, given or "")
    if replaced:
        service.encrypted_secret = encryption.encrypt(given or "")
    elif not given and needs_new_secret(earlier, definition):
        service.encrypted_secret = ""
    after = _state(service) | ({"secret": "replaced"} if replaced and before else {})
    if record(actor, ChangeLog.Kind.SERVICE, service.name, before, after):
        service.version += 1
        service.save()
    return service


def needs_new_secret(earlier: ServiceDefinition | None, definition: ServiceDefinition) -> bool:
    """Whoever can edit an address must not be able to have the stored secret sent there."""
    return not earlier or earlier.secret_recipients != definition.secret_recipients


@changing()
def delete_service(actor: Actor, service: Service) -> None:
    actor.must_operate(service)
    if names := _tools_of(service):
        raise invalid("", _("These tools still use the service: %s") % names)
    record(actor, ChangeLog.Kind.SERVICE, service.name, _state(service), None)
    service.delete()


@changing()
def set_owners(actor: Actor, service: Service, people: list[str], groups: list[str]) -> None:
    actor.must_operate(service)
    before = owners_of(service)
    accounts = by_names(Account.objects.filter(tenant=actor.tenant, is_agent=False), people, "owners", "username")
    teams = by_names(Team.objects.filter(tenant=actor.tenant), groups, "owner_groups")
    grants.replace_holders(service, "own_service", [*accounts, *(team.group for team in teams)])
    record(actor, ChangeLog.Kind.SERVICE, service.name, before, owners_of(service))


def owners_of(service: Service) -> dict[str, Any]:
    direct, shared = (table.filter(content_object=service) for table in grants.rows("own_service"))
    return {
        "owners": sorted(direct.values_list("user__username", flat=True)),
        "owner_groups": sorted(shared.values_list("group__team__name", flat=True)),
    }


def _tools_of(service: Service) -> str:
    users = Tool.objects.filter(Q(published__service=service) | Q(draft__service=service))
    return ", ".join(users.values_list("name", flat=True)[:10])


def _reaches_further_inside(earlier: ServiceDefinition | None, definition: ServiceDefinition) -> bool:
    return definition.internal and (not earlier or not earlier.internal or needs_new_secret(earlier, definition))


def _state(service: Service) -> dict[str, Any]:
    state = {"name": service.name, **service.settings, "secret": "set" if service.encrypted_secret else "none"}
    if descriptors := state.get("descriptor_set"):
        state["descriptor_set"] = f"sha256:{hashlib.sha256(descriptors.encode()).hexdigest()}"
    return state
