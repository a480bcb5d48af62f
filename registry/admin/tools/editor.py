"""The whole guided form: its cards over one document, and each refusal shown beside what caused it."""

import copy
from collections.abc import Callable, Iterable
from typing import TypeVar

from django.db import transaction
from django.http import QueryDict
from django.utils.translation import gettext

from registry.actions import targets
from registry.actions.base import Actor
from registry.actions.publishing import Outdated
from registry.admin.tools.parameters import Parameters, stand_in
from registry.admin.tools.patching import Document, PatchForm, Section
from registry.admin.tools.sections import GUARDS, Basics
from registry.admin.tools.targets import TARGETS, Request, Target
from registry.definitions import ToolDefinition
from registry.definitions.checks import checked_tool
from registry.errors import Fault, Invalid, NotAllowed, collecting

T = TypeVar("T")


class Editor:
    def __init__(self, document: Document, data: QueryDict | None, actor: Actor) -> None:
        assert actor.person, "Only a person opens a page."
        self.document, self.actor = document, actor
        self.basics = Basics(document, data)
        self.basics.fields["name"].disabled = "name" in document
        self.target = _target_form(document)(document, data, actor.person)
        self.parameters = Parameters.of(document, data, binds=self.target.binds)
        self.guards = [section(document, data) for section in GUARDS]
        self.problems: list[str] = []
        self.is_outdated = False

    @property
    def sections(self) -> list[Section]:
        return [self.basics, self.target, *self.guards]

    @property
    def forms(self) -> list[PatchForm]:
        return [form for section in self.sections for form in section.forms] + self.parameters.forms

    @property
    def has_errors(self) -> bool:
        return bool(self.problems) or any(form.errors for form in self.forms)

    def edited(self) -> Document:
        """With every change that could be read."""
        for form in self.forms:
            form.is_valid()
        document = copy.deepcopy(self.document)
        self.parameters.write(document)
        for section in self.sections:
            section.write(document)
        return document

    def attempt(self, action: Callable[[Document], T]) -> T | None:
        """Runs the action on the edited document if that is sound. A refusal undoes it, and is shown."""
        document = self.edited()
        self._blame(_faults(document))
        if self.has_errors:
            return None
        if ToolDefinition.parse(document).awaits_parameters:
            self.read_parameters()
            self.problems.append(gettext("The parameters come from the method. Check them, and save again."))
            return None
        try:
            with transaction.atomic():
                return action(document)
        except NotAllowed as refusal:
            self.problems.append(str(refusal))
        except Invalid as error:
            self.is_outdated = isinstance(error, Outdated)
            self._blame(error.faults)
        return None

    def switch_view(self) -> None:
        """Stays in its view, with errors, while what is typed there cannot be carried over."""
        self.edited()
        try:
            if not any(form.errors for form in self.parameters.forms):
                self.parameters = self.parameters.switched()
        except Invalid as error:
            self._blame(error.faults)

    def read_parameters(self) -> None:
        """Adds those that the target declares. A refusal is shown in their card, which is all that the page reloads."""
        key = self.target.key
        tool = {"name": "stand_in", "description": "-", key: self.edited().get(key, {})}
        try:
            if not any(form.errors for form in self.parameters.forms):
                declared = targets.declared_parameters(self.actor, ToolDefinition.parse(tool))
                self.parameters = self.parameters.with_declared(declared)
        except NotAllowed as refusal:
            self.parameters.card.add_error(None, str(refusal))
        except Invalid as error:
            labels = {field.key: field.label for field in self.target.settings.values()}
            for fault in error.faults:
                self.parameters.card.add_error(None, str(Fault(str(labels.get(fault.key, fault.key)), fault.message)))

    def _blame(self, faults: Iterable[Fault]) -> None:
        spots = dict(spot for section in self.sections for spot in section.spots()) | dict(self.parameters.spots())
        spots["cache"] = spots["cache.ttl"]
        unreadable = {(id(form), name) for form in self.forms for name in form.errors}
        for fault in faults:
            steps = fault.key.split(".")
            keys = (".".join(steps[:length]) for length in range(len(steps), 0, -1))
            if not (key := next((each for each in keys if each in spots), None)):
                self.problems.append(str(fault))
            elif (id(spots[key][0]), spots[key][1]) not in unreadable:
                form, field = spots[key]
                form.add_error(field, fault.message if key == fault.key else str(fault))


def _faults(document: Document) -> list[Fault]:
    """Checks stop at the first kind of fault. Asking about the parameters apart saves the person a round."""
    faults: list[Fault] = []
    with collecting(faults, ""):
        checked_tool(document, strict=True)
    if faults:
        with collecting(faults, ""):
            checked_tool(stand_in(document) | {"endpoint": None}, strict=True)
    return list(dict.fromkeys(faults))


def _target_form(document: Document) -> type[Target]:
    return next((form for key, form in TARGETS.items() if key in document), Request)
