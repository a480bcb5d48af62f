"""What a person may see and change. Pages, dropdowns and actions all ask here."""

from django.db.models import Exists, OuterRef, Q, QuerySet

from audit.models import ChangeLog
from registry import grants
from registry.models import Account, EvalCase, Service, Tool

_OPERATES = Q(is_operator=True) | Q(is_superuser=True)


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


def builders(tenant_id: int) -> QuerySet[Account]:
    return Account.objects.filter(_OPERATES | Q(is_owner=True), tenant_id=tenant_id, is_active=True)


def editors(tool: Tool) -> QuerySet[Account]:
    """`editable_tools`, seen from a tool."""
    service_id = (tool.published or tool.latest).service_id
    granted = grants.holding("own_tool", tool.pk) | grants.holding("own_service", service_id)
    return builders(tool.tenant_id).filter(_OPERATES | granted)


def visible_tools(person: Account) -> QuerySet[Tool]:
    return Tool.objects.filter(tenant_id=person.tenant_id) if person.is_auditor else editable_tools(person)


def editable_cases(person: Account) -> QuerySet[EvalCase]:
    """Those that expect no tool are the operators'."""
    cases = EvalCase.objects.filter(tenant_id=person.tenant_id)
    return cases if person.operates else cases.filter(tool__in=editable_tools(person))


def visible_cases(person: Account) -> QuerySet[EvalCase]:
    return EvalCase.objects.filter(tenant_id=person.tenant_id) if person.is_auditor else editable_cases(person)


def reads_audit(person: Account) -> bool:
    """The whole tenant's. An owner reads the calls of their own tools."""
    return person.operates or person.is_auditor


def readable_calls(person: Account) -> Q:
    """Among the tenant's rows of the call log."""
    return Q() if reads_audit(person) else _of_own_tools(person, "tool_name")


def readable_changes(person: Account) -> Q:
    """Among the tenant's rows of the change log."""
    of_tools = Q(kind__in=[ChangeLog.Kind.TOOL, ChangeLog.Kind.DRAFT])
    return Q() if reads_audit(person) else of_tools & _of_own_tools(person, "name")


def _of_own_tools(person: Account, column: str) -> Q:
    # Rows know a tool only by name, and taking the name of a deleted tool must not open that tool's past.
    since_made = {"revisions__number": 1, "revisions__created_at__lte": OuterRef("at")}
    return Q(Exists(editable_tools(person).filter(name=OuterRef(column), **since_made)))
