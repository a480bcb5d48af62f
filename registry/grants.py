"""Reads and sets guardian grants. A permission is named verb_model, such as call_tool or own_service."""

from collections.abc import Iterable
from typing import Any

from django.contrib.auth.models import Group, Permission
from django.db.models import Q, QuerySet

from registry.models import (
    Account,
    Service,
    ServiceGroupPermission,
    ServiceUserPermission,
    Tool,
    ToolGroupPermission,
    ToolUserPermission,
)

Holder = Account | Group

_TABLES: dict[str, tuple[Any, Any]] = {
    "tool": (ToolUserPermission, ToolGroupPermission),
    "service": (ServiceUserPermission, ServiceGroupPermission),
}


def rows(permission: str) -> tuple[QuerySet[Any], QuerySet[Any]]:
    """The grants to accounts, and those to groups."""
    direct, shared = (table.objects.filter(permission__codename=permission) for table in _tables(permission))
    return direct, shared


def held(account: Account, permission: str, through: str = "pk") -> Q:
    """Matches what the account holds the permission on, itself or by a group. Global permissions do not count."""
    direct, shared = rows(permission)
    own, inherited = direct.filter(user=account), shared.filter(group__user=account)
    return Q(**{f"{through}__in": own.values("content_object")}) | Q(
        **{f"{through}__in": inherited.values("content_object")}
    )


def holding(permission: str, subject_id: int | None) -> Q:
    """Matches the accounts that hold the permission on this subject, themselves or by a group."""
    direct, shared = (table.filter(content_object=subject_id) for table in rows(permission))
    return Q(pk__in=direct.values("user")) | Q(pk__in=shared.filter(group__user__isnull=False).values("group__user"))


def names(holder: Holder, permission: str) -> list[str]:
    """What the holder itself was granted, in its own tenant: a superuser may have made tools in others."""
    found = _rows_of(holder, permission)
    if isinstance(holder, Account):
        found = found.filter(content_object__tenant_id=holder.tenant_id)
    return sorted(found.values_list("content_object__name", flat=True))


def give(holder: Holder, permission: str, subjects: Iterable[Tool | Service]) -> None:
    table = _tables(permission)[isinstance(holder, Group)]
    given = {
        "permission": Permission.objects.get(content_type__app_label="registry", codename=permission),
        "group" if isinstance(holder, Group) else "user": holder,
    }
    table.objects.bulk_create([table(content_object=each, **given) for each in subjects], ignore_conflicts=True)


def take(holder: Holder, permission: str, subject: Tool | Service) -> None:
    _rows_of(holder, permission).filter(content_object=subject).delete()


def replace(holder: Holder, permission: str, subjects: Iterable[Tool | Service]) -> None:
    _rows_of(holder, permission).delete()
    give(holder, permission, subjects)


def replace_holders(subject: Tool | Service, permission: str, holders: Iterable[Holder]) -> None:
    for table in rows(permission):
        table.filter(content_object=subject).delete()
    for holder in holders:
        give(holder, permission, [subject])


def _tables(permission: str) -> tuple[Any, Any]:
    return _TABLES[permission.partition("_")[2]]


def _rows_of(holder: Holder, permission: str) -> QuerySet[Any]:
    direct, shared = rows(permission)
    return shared.filter(group=holder) if isinstance(holder, Group) else direct.filter(user=holder)
