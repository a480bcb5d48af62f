import getpass
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from django.db import transaction
from django.db.models import F, Model, QuerySet
from django.utils.translation import gettext as _

from audit import journal
from audit.models import ChangeLog
from reach import strict_json
from registry import catalog
from registry.errors import Fault, NotAllowed, refuse_any, with_nearest
from registry.models import Account, Generation, Tenant
from registry.models.tenants import Named

M = TypeVar("M", bound=Model)
State = dict[str, Any] | None


@dataclass(frozen=True)
class Actor:
    tenant: Tenant
    source: ChangeLog.Source
    # None on the command line, which may do anything.
    person: Account | None = None

    @classmethod
    def command_line(cls, tenant: Tenant) -> Self:
        return cls(tenant, ChangeLog.Source.COMMAND)

    @classmethod
    def of(cls, person: Account, source: ChangeLog.Source = ChangeLog.Source.ADMIN) -> Self:
        return cls(person.tenant, source, person)

    @property
    def name(self) -> str:
        if self.person:
            return self.person.username
        try:
            return f"shell:{getpass.getuser()}"
        except (KeyError, OSError):  # a container's user may have no name
            return "shell"

    @property
    def operates(self) -> bool:
        return not self.person or self.person.operates

    @property
    def is_superuser(self) -> bool:
        return not self.person or self.person.is_superuser

    def must_operate(self, subject: Named | Account | None = None) -> None:
        if not self.operates or (subject and subject.tenant_id != self.tenant.pk):
            raise NotAllowed(_("Only an operator of this tenant may do this."))

    def must_be_superuser(self, reason: str) -> None:
        if not self.is_superuser:
            raise NotAllowed(reason)


@contextmanager
def changing() -> Iterator[None]:
    """Also a decorator. Moving the generation first makes concurrent changes wait for each other."""
    with transaction.atomic():
        if not Generation.objects.update(number=F("number") + 1):
            Generation.objects.create(pk=1, number=1)
        yield
        catalog.BELL.ring_on_commit()


def record(actor: Actor, kind: ChangeLog.Kind, name: str, before: State, after: State) -> ChangeLog.Action | None:
    """Audits a change, unless nothing changed."""
    if before == after:
        return None
    actions = ChangeLog.Action
    action = actions.CREATE if before is None else actions.DELETE if after is None else actions.UPDATE
    states = {
        key: strict_json.dumps(state) for key, state in (("before", before), ("after", after)) if state is not None
    }
    who = {"tenant": actor.tenant.name, "actor": actor.name, "source": actor.source.value}
    journal.append(ChangeLog, {**who, "action": action.value, "kind": kind.value, "name": name, **states})
    return action


def by_names(among: QuerySet[M], names: Iterable[str], key: str, field: str = "name") -> list[M]:
    """Raises Invalid for each name that is not among them."""
    wanted = list(dict.fromkeys(names))
    found = {getattr(each, field): each for each in among.filter(**{f"{field}__in": wanted})} if wanted else {}
    refuse_any(
        Fault(key, with_nearest(_("There is no “%s”.") % name, name, among.values_list(field, flat=True)))
        for name in wanted
        if name not in found
    )
    return [found[name] for name in wanted]
