"""Forms that write only what a person changed, so that nothing they cannot show is ever lost."""

import copy
import re
from collections.abc import Iterator
from typing import Any, cast

from django import forms
from django.core.exceptions import BadRequest, ValidationError
from django.http import QueryDict

from registry.admin.tools.fields import Setting

# A row has up to seventeen fields, and a page of more rows than this takes too long to make.
MAX_ROWS = 50

Document = dict[str, Any]
# Where a fault at a dotted key is shown: a form, and its field if there is one.
Spots = Iterator[tuple[str, tuple[forms.BaseForm, str | None]]]


def value_at(document: Any, key: str) -> Any:
    for step in key.split("."):
        document = document.get(step) if isinstance(document, dict) else None
    return document


def put(document: Document, key: str, value: Any) -> None:
    """None removes the key, and with it each parent that this leaves empty."""
    step, _dot, rest = key.partition(".")
    if rest:
        inner = document[step] if isinstance(document.get(step), dict) else {}
        put(inner, rest, value)
        value = inner or None
    if value is None:
        document.pop(step, None)
    else:
        document[step] = value


class PatchForm(forms.Form):
    title: Any = ""
    hint: Any = ""
    icon = ""
    # Starts closed, unless it has an error.
    folded = False

    def __init__(self, document: Document, data: QueryDict | None, prefix: str | None = None) -> None:
        super().__init__(data, prefix=prefix, label_suffix="", use_required_attribute=False)
        self.document = document
        self.settings = cast(dict[str, Setting], self.fields)
        self.prepare()
        self.initial = {name: field.show(self.current(name)) for name, field in self.settings.items()}

    def prepare(self) -> None:
        """Adjusts the fields before they are filled."""

    def current(self, name: str) -> Any:
        return value_at(self.document, self.settings[name].key)

    def clean(self) -> None:
        self.edits: dict[str, Any] = {}
        for name in self.to_read():
            try:
                text = self.cleaned_data.get(name)
                self.edits[name] = self.read(name, text) if text else None
            except ValidationError as error:
                self.add_error(name, error)

    def to_read(self) -> list[str]:
        return self.changed_data

    def read(self, name: str, text: str) -> Any:
        return self.settings[name].read(text)

    def write(self, document: Document) -> None:
        """Once it has been validated."""
        for name, value in self.edits.items():
            put(document, self.settings[name].key, value)

    def spots(self, under: str = "") -> Spots:
        for name, field in self.settings.items():
            yield under + field.key, (self, name)

    @property
    def usual(self) -> list[forms.BoundField]:
        return [self[name] for name, field in self.settings.items() if not field.rare]

    @property
    def rare(self) -> list[forms.BoundField]:
        return [self[name] for name, field in self.settings.items() if field.rare]

    @property
    def has_rare_errors(self) -> bool:
        return any(field.errors for field in self.rare)

    @property
    def rare_in_use(self) -> int:
        return sum(bool(field.value()) for field in self.rare)


class Rows:
    """A list of objects, a form each. The page posts the ids of its rows: an index into the list, or a new one."""

    def __init__(self, row: type[PatchForm], prefix: str, items: list[Document], data: QueryDict | None) -> None:
        self.row, self.prefix = row, prefix
        known = {str(index): item for index, item in enumerate(items)}
        posted = list(known) if data is None else dict.fromkeys(data.getlist(prefix))
        ids = [each for each in posted if re.fullmatch(r"\w{1,12}", each)]
        if len(ids) > max(len(known), MAX_ROWS):
            raise BadRequest
        self.forms = {each: row(known.get(each, {}), data, f"{prefix}-{each}") for each in ids}

    @property
    def blank(self) -> PatchForm:
        return self.row({}, None, f"{self.prefix}-__id__")

    @property
    def filled(self) -> list[PatchForm]:
        """Without new rows that were left empty."""
        return [form for form in self.forms.values() if form.document or form.has_changed()]

    def items(self) -> list[Document]:
        """Once they have been validated."""
        written = [copy.deepcopy(form.document) for form in self.filled]
        for form, item in zip(self.filled, written, strict=True):
            form.write(item)
        return written


class Section(PatchForm):
    """One card of the editor. It may hold one list of the definition as rows."""

    row: type[PatchForm] | None = None
    rows_key = ""
    add_label: Any = ""

    def __init__(self, document: Document, data: QueryDict | None) -> None:
        super().__init__(document, data)
        items = value_at(document, self.rows_key) or []
        self.rows = Rows(self.row, self.rows_key.rpartition(".")[2], items, data) if self.row else None

    @property
    def anchor(self) -> str:
        return type(self).__name__.lower()

    @property
    def forms(self) -> list[PatchForm]:
        return [self, *(self.rows.filled if self.rows else ())]

    @property
    def has_errors(self) -> bool:
        return any(form.errors for form in self.forms)

    @property
    def in_use(self) -> int:
        return sum(bool(field.value()) for field in self) + len(self.rows.forms if self.rows else ())

    def write(self, document: Document) -> None:
        super().write(document)
        if self.rows:
            put(document, self.rows_key, self.rows.items() or None)

    def spots(self, under: str = "") -> Spots:
        yield from super().spots(under)
        for index, form in enumerate(self.rows.filled if self.rows else ()):
            yield from form.spots(f"{self.rows_key}.{index}.")
