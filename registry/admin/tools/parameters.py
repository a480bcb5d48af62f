"""A tool's parameters, as rows or as JSON Schema. Both views edit one basis: `parameters`, `bind` and `inject`."""

import copy
from typing import Any

from django.core.exceptions import BadRequest
from django.http import QueryDict
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from reach import strict_json
from registry.admin.tools.fields import Json
from registry.admin.tools.parameter_row import BoundParameterRow, ParameterRow
from registry.admin.tools.patching import MAX_ROWS, Document, PatchForm, Rows, Spots, put, value_at
from registry.definitions import ToolDefinition
from registry.definitions.schema_checks import schema_faults
from registry.errors import Invalid, invalid, refuse_any

_KEYS = ("parameters", "endpoint.bind", "inject")
_NONE = {"type": "object", "properties": {}}


class SchemaView(PatchForm):
    schema = Json("parameters", "JSON Schema", _("Draft 2020-12, with the arguments under “properties”."), lines=16)
    bind = Json("endpoint.bind", _("Where each goes"), example='{"due": {"in": "query", "name": "due_at"}}', rare=True)
    inject = Json("inject", _("Set by the server"), example='{"operator": "user.id"}', rare=True)


class Parameters:
    def __init__(self, basis: Document, data: QueryDict | None, *, binds: bool, as_schema: bool) -> None:
        self.basis, self.binds = basis, binds
        self.as_schema = as_schema or len(_items(basis)) > MAX_ROWS
        # The card's own errors go here in either view.
        self.card = (SchemaView if self.as_schema else PatchForm)(basis, data)
        if not binds:
            self.card.fields.pop("bind", None)
        row = BoundParameterRow if binds else ParameterRow
        self.rows = None if self.as_schema else Rows(row, "parameter", _items(basis), data)

    @classmethod
    def of(cls, document: Document, data: QueryDict | None, *, binds: bool) -> "Parameters":
        """A page whose view was switched posts the basis that the switch left it with."""
        basis: Document = {"parameters": _NONE}
        if data and data.get("basis"):
            try:
                basis = _checked(strict_json.loads(str(data["basis"])))
            except (strict_json.BadJSON, Invalid) as error:
                raise BadRequest from error
        else:
            _copy(document, basis)
            basis.setdefault("parameters", _NONE)
        return cls(basis, data, binds=binds, as_schema=bool(data and data.get("view") == "schema"))

    @property
    def basis_text(self) -> str:
        return strict_json.dumps(self.basis)

    @property
    def forms(self) -> list[PatchForm]:
        return [self.card, *(self.rows.filled if self.rows else ())]

    def switched(self) -> "Parameters":
        """The other view, of what has been typed. Raises Invalid."""
        basis = _checked(self.edited())
        if self.as_schema and len(_items(basis)) > MAX_ROWS:
            raise invalid("parameters", gettext("Rows can show %d parameters at most.") % MAX_ROWS)
        return Parameters(basis, None, binds=self.binds, as_schema=not self.as_schema)

    def with_declared(self, declared: Document) -> "Parameters":
        """What the target declares wins, and the rest of what has been typed stays. Raises Invalid."""
        basis = _checked(self.edited())
        typed = basis["parameters"]
        properties = dict(typed.get("properties", {}))
        for name, schema in declared["properties"].items():
            earlier = properties.get(name) or {}
            properties[name] = schema | {key: earlier[key] for key in earlier if key == "description" or not schema}
        new = [name for name in declared.get("required", ()) if name not in typed.get("properties", ())]
        required = list(dict.fromkeys([*typed.get("required", ()), *new]))
        basis["parameters"] = typed | declared | {"properties": properties, "required": required}
        return Parameters(basis, None, binds=self.binds, as_schema=self.as_schema)

    def edited(self) -> Document:
        """Once its forms have been validated."""
        basis = copy.deepcopy(self.basis)
        self.card.write(basis)
        if self.rows:
            items = self.rows.items()
            self._refuse_twins(items)
            _write_rows(basis, items)
        return basis

    def write(self, document: Document) -> None:
        _copy(self.edited(), document)

    def spots(self) -> Spots:
        yield from ((key, (self.card, None)) for key in _KEYS)
        yield from self.card.spots()
        for form in self.rows.filled if self.rows else ():
            name = form["name"].value()
            yield f"parameters.properties.{name}", (form, "name")
            yield f"parameters.{name}", (form, "description" if form["type"].value() or form.unshown else "type")  # type: ignore[attr-defined]
            yield f"inject.{name}", (form, "inject")
            if self.binds:
                yield f"endpoint.bind.{name}", (form, "place")
                bound = ((key, spot) for key, spot in form.spots() if key.startswith("bind."))
                yield from ((f"endpoint.bind.{name}.{key.removeprefix('bind.')}", spot) for key, spot in bound)

    def _refuse_twins(self, items: list[Document]) -> None:
        names = [item.get("name") for item in items]
        for index, form in enumerate(self.rows.filled if self.rows else ()):
            if names[index] in names[:index] and not form.has_error("name"):
                form.add_error("name", gettext("Another parameter has this name."))


def stand_in(basis: Any) -> Document:
    """A tool with these parameters and nothing else, so that they can be judged while the rest is unfinished."""
    tool: Document = {"name": "stand_in", "description": "-", "endpoint": {"url": "/"}}
    _copy(basis, tool)
    return tool


def _checked(basis: Any) -> Document:
    refuse_any(schema_faults(ToolDefinition.parse(stand_in(basis)).parameters, "parameters"))
    checked: Document = {}
    _copy(basis, checked)
    return {"parameters": _NONE} | checked


def _copy(source: Document, target: Document) -> None:
    for key in _KEYS:
        put(target, key, copy.deepcopy(value_at(source, key)))


def _items(basis: Document) -> list[Document]:
    schema = basis["parameters"]
    held = _held(basis)
    names = dict.fromkeys(name for part in ("schema", "inject", "bind") for name in held[part])
    return [
        {"name": name}
        | {part: values[name] for part, values in held.items() if name in values}
        | ({"required": True} if name in schema.get("required", ()) else {})
        for name in names
    ]


def _held(basis: Document) -> dict[str, Document]:
    keys = {"schema": "parameters.properties", "bind": "endpoint.bind", "inject": "inject"}
    return {part: value_at(basis, key) or {} for part, key in keys.items()}


def _write_rows(basis: Document, items: list[Document]) -> None:
    shown, held = {item["name"] for item in _items(basis)}, _held(basis)
    named = {item.get("name", ""): item for item in items}
    schema = basis["parameters"]
    if (properties := {name: item["schema"] for name, item in named.items() if "schema" in item}) or held["schema"]:
        schema["properties"] = properties
    for part, key in (("bind", "endpoint.bind"), ("inject", "inject")):
        values = {name: item[part] for name, item in named.items() if part in item}
        if values != held[part]:
            put(basis, key, values or None)
    was, now = schema.get("required", []), [name for name, item in named.items() if item.get("required")]
    required = list(dict.fromkeys([*(name for name in was if name in now or name not in shown), *now]))
    if required != was:
        put(schema, "required", required or None)
