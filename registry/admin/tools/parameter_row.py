"""One parameter as a row: its schema, whether it is required, where it is sent, and whether the server sets it."""

import copy
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from registry.admin.tools import kinds
from registry.admin.tools.fields import Choice, Number, Setting, Switch
from registry.admin.tools.patching import Document, PatchForm, put

# Their meaning, or their place in the schema, depends on the type.
_TYPED = ("example", "allowed", "least", "most", "format", "pattern")
_FORMATS = {
    None: _("Any"),
    "date": _("Date"),
    "date-time": _("Date and time"),
    "time": _("Time of day"),
    "email": _("E-mail address"),
    "uri": _("Web address"),
    "uuid": "UUID",
}
_PLACES = {
    None: _("Automatic"),
    "path": _("Path"),
    "query": _("Query"),
    "header": _("Header"),
    "body": _("Body"),
    "body_root": _("The whole body"),
}


class ParameterRow(PatchForm):
    """Its document has the keys name, schema, required, bind and inject."""

    name = Setting("name", _("Name"), example="order_id", code=True, span=2)
    type = Choice("schema.type", _("Type"), options={}, span=1)
    example = Setting("schema.examples", _("Example"), span=2)
    required = Switch("required", _("Required"), span=1)
    description = Setting("schema.description", _("Description"), example=_("What the model should put here."), span=6)
    allowed = Setting(
        "schema.enum", _("Allowed values"), _("Separated by commas."), example=_("Any"), rare=True, span=4
    )
    format = Choice("schema.format", _("Format"), options=_FORMATS, rare=True, span=2)
    least = Number("schema.minimum", _("At least"), _("A number's value, or a length."), rare=True)
    most = Number("schema.maximum", _("At most"), rare=True)
    pattern = Setting("schema.pattern", _("Pattern"), example="^DD[0-9]+$", code=True, rare=True, span=2)
    label = Setting("schema.title", _("Label for reviewers"), example=_("Its name"), rare=True, span=2)
    inject = Setting(
        "inject",
        _("Set by the server to"),
        _("An expression such as user.id. The model then neither sees nor sets this parameter."),
        code=True,
        rare=True,
        span=4,
    )

    @property
    def schema(self) -> Document:
        node = self.document.get("schema")
        return node if isinstance(node, dict) else {"not": {}} if node is False else {}

    @property
    def unshown(self) -> list[str]:
        """The keywords that only the JSON Schema view shows."""
        return kinds.unshown(self.schema)

    def prepare(self) -> None:
        chooser = self.settings["type"]
        assert isinstance(chooser, Choice)
        untyped = {None: _("As in the schema") if self.unshown else _("Choose a type")}
        chooser.offer(kinds.LABELS if self.current("type") else untyped | kinds.LABELS)
        self.settings["allowed"].disabled = not kinds.can_show_allowed(self.schema)

    def current(self, name: str) -> Any:
        if name == "type":
            return kinds.of(self.schema) or (None if self.document else "string")
        return kinds.facet_text(self.schema, name) if name in _TYPED else super().current(name)

    def to_read(self) -> list[str]:
        if self.document and "type" not in self.changed_data:
            return self.changed_data
        typed = [name for name in _TYPED if not self.settings[name].disabled]
        return list(dict.fromkeys(["type", *self.changed_data, *typed]))

    def read(self, name: str, text: str) -> Any:
        if name == "type" and text not in kinds.LABELS:
            raise ValidationError(gettext("Choose one of the types."))
        kind = self.cleaned_data.get("type") if self.cleaned_data.get("type") in kinds.LABELS else None
        return kinds.read_facet(kind, name, text) if name in _TYPED else super().read(name, text)

    def clean(self) -> None:
        super().clean()
        if not self.cleaned_data.get("name") and ("name" in self.edits or not self.document):
            self.add_error("name", gettext("Give the parameter a name."))
        if not self.errors and self.edits.keys() & {"least", "most"}:
            least, most = (self.cleaned_data[name] for name in ("least", "most"))
            if least and most and float(least) > float(most):
                self.add_error("most", gettext("This is less than the least that is allowed."))

    def write(self, document: Document) -> None:
        schema = copy.deepcopy(self.schema)
        if "type" in self.edits:
            kinds.retype(schema, self.edits["type"], [name for name in _TYPED if name in self.edits])
        for name, value in self.edits.items():
            key = self.settings[name].key
            if name in _TYPED:
                kinds.set_facet(schema, name, value)
            elif name in ("description", "label"):
                put(schema, key.removeprefix("schema."), value)
            elif name != "type":
                put(document, key, value)
        if schema != self.schema:
            document["schema"] = schema


class BoundParameterRow(ParameterRow):
    """Of a tool that makes an HTTP request."""

    place = Choice("bind.in", _("Where it goes"), options=_PLACES, rare=True, span=2)
    sent_as = Setting("bind.name", _("Sent under the name"), example=_("The same"), code=True, rare=True, span=2)
    explode = Choice(
        "bind.explode",
        _("A list is sent"),
        options={None: _("Item by item"), False: _("Joined with commas")},
        rare=True,
        span=2,
    )
    sent_format = Setting(
        "bind.format",
        _("A date is sent as"),
        _("unix_seconds, unix_ms or a strftime pattern."),
        example=_("Given"),
        code=True,
        rare=True,
        attrs={"list": "date-formats"},
    )
    timezone = Setting("bind.timezone", _("Time zone"), example="UTC", rare=True)

    field_order = ["name", "type", "example", "required", "description", "allowed", "format", "least", "most"]
    field_order += ["pattern", "place", "sent_as", "explode", "sent_format", "timezone"]
