"""A definition as a form of plain fields."""

import copy
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django import forms
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from registry.actions.base import Actor, changing
from registry.admin import fields
from registry.errors import Fault, NotAllowed, invalid, refuse_any

Document = dict[str, Any]


@dataclass(frozen=True)
class Section:
    title: Any
    help: Any
    names: tuple[str, ...]


class DefinitionForm(forms.Form):
    """A field is named for its key. Keys that have no field keep their stored values."""

    # A digest of each field as it was when the page was opened.
    seen = forms.CharField(required=False, widget=forms.HiddenInput)

    model: Any
    sections: tuple[Section, ...]
    # Keys that hold keys: with "auth" here, the field auth_type stands for auth.type.
    parts: tuple[str, ...] = ()
    superusers_only: tuple[str, ...] = ()
    # Fields that stand for no key. `store` reads them itself.
    extras: tuple[str, ...] = ()

    def __init__(self, actor: Actor, subject: Any = None, data: Any = None, files: Any = None) -> None:
        self.actor, self.subject = actor, subject
        super().__init__(data and data.copy(), files)
        self._load()
        self.initial["seen"] = self._digests()
        for name in self.superusers_only:
            self.fields[name].disabled = not actor.is_superuser
        if subject and "name" in self.fields:
            self.fields["name"].disabled = True
        self.prepare()

    def describe(self, subject: Any) -> Document:
        raise NotImplementedError

    def store(self, document: Document) -> Any:
        """Runs the action, and returns what it saved."""
        raise NotImplementedError

    def blank(self) -> Document:
        return {}

    def prepare(self) -> None:
        """Fills dropdowns and help texts."""

    def offer(self, name: str, among: QuerySet[Any] | None = None, column: str = "name") -> None:
        field = self.fields[name]
        assert isinstance(field, fields.Names)
        known = [] if among is None else among.filter(tenant=self.actor.tenant).values_list(column, flat=True)
        field.offer([*(self[name].value() or []), *known])

    def say_stored(self, name: str, stored: bool) -> None:
        if stored:
            self.fields[name].widget.attrs["placeholder"] = _("Stored. Leave empty to keep it.")

    def layout(self) -> Iterator[tuple[Section, list[forms.BoundField]]]:
        for section in self.sections:
            yield section, [self[name] for name in section.names]

    def save(self) -> Any:
        # Changes take turns, so nothing can happen between this look at what is stored and the action.
        with changing():
            if self.subject:
                self.subject = self.model.objects.filter(pk=self.subject.pk).first()
                if not self.subject:
                    raise NotAllowed(_("Someone deleted this while you were editing it."))
                self._load()
            self._refuse_if_stale()
            self._refuse_taken_name()
            return self.store(self._document())

    def ask_again_for_secrets(self) -> None:
        """After a refusal. Saving the empty field unawares would keep the old secret."""
        for name, field in self.fields.items():
            if isinstance(field, fields.Secret) and self.data.get(name) and not self.has_error(name):
                self.add_error(name, _("This was not saved, and is never sent back to a browser. Enter it again."))

    def _load(self) -> None:
        self.stored = self.describe(self.subject) if self.subject else self.blank()
        for name in self._editable():
            part, key = self._place(name)
            self.initial[name] = ((self.stored.get(part) or {}) if part else self.stored).get(key)

    def _editable(self) -> list[str]:
        return [name for name in self.fields if name not in ("seen", *self.extras)]

    def _place(self, name: str) -> tuple[str, str]:
        part = next((part for part in self.parts if name.startswith(f"{part}_")), "")
        return part, name.removeprefix(f"{part}_") if part else name

    def _document(self) -> Document:
        document = copy.deepcopy(self.stored)
        for name in self._editable():
            if self.subject and self.fields[name].disabled:
                continue
            part, key = self._place(name)
            holder = document.setdefault(part, {}) if part else document
            holder[key] = self.cleaned_data[name]
            if holder[key] in (None, "", []):
                del holder[key]
        return document

    def _refuse_taken_name(self) -> None:
        if self.subject or "name" not in self.fields:
            return
        if self.model.objects.filter(tenant=self.actor.tenant, name=self.cleaned_data["name"]).exists():
            raise invalid("name", _("This name is taken."))

    def _refuse_if_stale(self) -> None:
        """Shows the other person's changes. Fields that only they touched take their values; saving again decides."""
        seen, now = self.cleaned_data["seen"].split(), self._digests().split()
        self.data["seen"] = " ".join(now)  # type: ignore[index]
        if seen[:1] != now[:1] or len(seen) != len(now):
            raise NotAllowed(_("You now work in the tenant “%s”. Save again to save there.") % self.actor.tenant)
        faults = []
        for name, before, after in zip(self._editable(), seen[1:], now[1:], strict=True):
            mine = self._digest(name, self.cleaned_data[name])
            if after not in (before, mine):
                faults.append(Fault(name, self._adopt(name) if mine == before else self._clash(name)))
        refuse_any(faults)

    def _adopt(self, name: str) -> str:
        value = self.fields[name].prepare_value(self.initial[name])
        values = value if isinstance(value, list) else [] if value in (None, False) else [value]
        self.data.setlist(name, values)  # type: ignore[attr-defined]
        self.prepare()
        return _("Someone else changed this while you were editing. Their value is shown. Check it, and save again.")

    def _clash(self, name: str) -> str:
        value = self.initial[name]
        theirs = ", ".join(value) if isinstance(value, list) else "" if value is None else value
        return _("Someone else changed this to “%s” while you were editing. Save again to replace that.") % theirs

    def _digests(self) -> str:
        return " ".join([str(self.actor.tenant.pk), *(self._digest(n, self.initial[n]) for n in self._editable())])

    def _digest(self, name: str, value: Any) -> str:
        value = self.fields[name].to_python(value)
        return hashlib.sha256(repr(sorted(value) if isinstance(value, list) else value).encode()).hexdigest()[:12]
