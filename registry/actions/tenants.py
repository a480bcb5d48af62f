from django.utils.translation import gettext as _

from audit.models import ChangeLog
from registry.actions.base import Actor, changing, record
from registry.definitions.base import Label, Part
from registry.errors import invalid
from registry.models import Tenant


class _TenantDefinition(Part):
    name: Label


@changing()
def create_tenant(actor: Actor | None, name: str) -> Tenant:
    """With no actor, for the command line."""
    if actor:
        actor.must_be_superuser(_("Only a superuser may add a tenant."))
    name = _TenantDefinition.parse({"name": name}).name
    if Tenant.objects.filter(name=name).exists():
        raise invalid("name", _("This name is taken."))
    tenant = Tenant.objects.create(name=name)
    creator = Actor(tenant, actor.source, actor.person) if actor else Actor.command_line(tenant)
    record(creator, ChangeLog.Kind.TENANT, name, None, {"name": name})
    return tenant


@changing()
def enter_tenant(actor: Actor, tenant: Tenant) -> None:
    """Audits a superuser's switch in both tenants. Neither learns the other's name."""
    actor.must_be_superuser(_("Only a superuser may work in another tenant."))
    if tenant != actor.tenant:
        for place, arrives in ((actor.tenant, False), (tenant, True)):
            before, after = {"works_here": not arrives}, {"works_here": arrives}
            record(Actor(place, actor.source, actor.person), ChangeLog.Kind.PERSON, actor.name, before, after)


def ensure_tenant(name: str) -> Tenant:
    if tenant := Tenant.objects.filter(name=name).first():
        return tenant
    with changing():
        return Tenant.objects.filter(name=name).first() or create_tenant(None, name)
