import uuid
from typing import TypeVar

from django.contrib.auth.models import Group

from audit.models import ChangeLog
from registry.actions.base import Actor, changing, record
from registry.definitions.base import Label, Part
from registry.models import Role, Team

G = TypeVar("G", Role, Team)


class _GroupName(Part):
    name: Label


def ensure_group(actor: Actor, model: type[G], name: str) -> G:
    """Naming a role or a group makes it, with no grants and no members."""
    if found := model.objects.filter(tenant=actor.tenant, name=name).select_related("group").first():
        return found
    name = _GroupName.parse({"name": name}).name
    with changing():
        record(actor, ChangeLog.Kind.ROLE if model is Role else ChangeLog.Kind.TEAM, name, None, {"name": name})
        return model.objects.create(tenant=actor.tenant, name=name, group=Group.objects.create(name=uuid.uuid4().hex))
