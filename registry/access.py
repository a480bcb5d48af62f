"""What a person may see and change. Pages, dropdowns and actions all ask here."""

from django.db.models import Q, QuerySet

from registry import grants
from registry.models import Account, Service, Tool


def usable_services(person: Account) -> QuerySet[Service]:
    """Those on which the person may build tools. Only operators see a service's settings."""
    services = Service.objects.filter(tenant_id=person.tenant_id)
    if person.operates:
        return services
    return services.filter(grants.held(person, "own_service")) if person.is_owner else services.none()


def editable_tools(person: Account) -> QuerySet[Tool]:
    tools = Tool.objects.filter(tenant_id=person.tenant_id)
    if person.operates:
        return tools
    if not person.is_owner:
        return tools.none()
    unpublished = Q(published=None) & grants.held(person, "own_service", "draft__service")
    return tools.filter(
        grants.held(person, "own_tool") | grants.held(person, "own_service", "published__service") | unpublished
    )


def visible_tools(person: Account) -> QuerySet[Tool]:
    return Tool.objects.filter(tenant_id=person.tenant_id) if person.is_auditor else editable_tools(person)


def reads_audit(person: Account) -> bool:
    """The whole tenant's. An owner reads the calls of their own tools."""
    return person.operates or person.is_auditor
