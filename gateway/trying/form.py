"""A form made from a tool's schema, and the end user whom the person plays."""

from collections.abc import Iterator
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import QueryDict
from django.utils.translation import gettext as _

from gateway import trial
from gateway.api.context import checked_id
from gateway.envelope import Detail
from reach.arguments import Schema
from registry.admin.tools import kinds
from registry.admin.tools.fields import Items, Json, Pairs, Setting, json_or_text
from registry.definitions import ToolDefinition

# An object that is deeper or wider than this is typed as JSON.
MAX_DEPTH = 3
MAX_MEMBERS = 30
MAX_FIELDS = 200

Path = tuple[str, ...]


class Argument(Setting):
    def __init__(self, path: Path, node: dict[str, Any], needed: bool) -> None:
        self.path, self.kind, self.needed = path, kinds.of(node), needed
        is_json = self.kind in ("object", "object[]", "[]")
        example = kinds.as_text(node["default"]) if "default" in node else _shape(self.kind, node)
        hint = node.get("description", "")
        super().__init__("", ".".join(path), hint, example=example, span=6, lines=2 * is_json, code=is_json)
        self.options = node.get("enum") or ([True, False] if self.kind == "boolean" else [])
        if self.options:
            self.widget = forms.Select(choices=[("", "—"), *((self.show(each),) * 2 for each in self.options)])
        self.widget.attrs["aria-required"] = str(needed).lower()
        self.initial = self.show(next(iter(kinds.examples_of(node)), None))

    def show(self, value: Any) -> str:
        return "" if value is None else kinds.as_text(value)

    def read(self, text: str) -> Any:
        chosen = [each for each in self.options if self.show(each).strip() == text]
        return chosen[0] if chosen else kinds.read_value(self.kind, text)


class TryForm(forms.Form):
    def __init__(self, tool: ToolDefinition, data: QueryDict | None) -> None:
        super().__init__(data, label_suffix="", use_required_attribute=False)
        schema = tool.model_schema
        required = _merged(schema, schema.root).get("required", ())
        self.asked: dict[str, Argument] = {}
        for name, node in list(schema.names.items())[:MAX_FIELDS]:
            for field in _arguments(schema, (name,), node, name in required, MAX_FIELDS - len(self.asked)):
                self.asked[f"argument-{len(self.asked)}"] = field
        self.fields |= self.asked
        parts = schema.variants(schema.root)
        is_open = any(part.get("additionalProperties") or part.get("patternProperties") for part in parts)
        if is_open or len(schema.names) > MAX_FIELDS:
            self.fields["others"] = Json("", _("Other arguments"), example='{"name": "value"}', lines=2)
        if trial.asks_who_calls(tool):
            self.fields |= _end_user_fields(tool)

    @property
    def argument_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in self.fields if not name.startswith("user_")]

    @property
    def user_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in self.fields if name.startswith("user_")]

    @property
    def arguments(self) -> dict[str, Any]:
        """An empty field is an argument left out."""
        arguments: dict[str, Any] = dict(self.given.get("others", {}))
        for name, field in self.asked.items():
            if name in self.given:
                holder = arguments
                for step in field.path[:-1]:
                    if not isinstance(holder.get(step), dict):
                        holder[step] = {}
                    holder = holder[step]
                holder[field.path[-1]] = self.given[name]
        return arguments

    @property
    def end_user(self) -> dict[str, Any]:
        attributes = {name: json_or_text(text) for name, text in self.given.get("user_attributes", {}).items()}
        roles = tuple(self.given.get("user_roles", ()))
        return {"user_id": self.given.get("user_id", ""), "roles": roles, "attributes": attributes}

    def clean(self) -> None:
        self.given: dict[str, Any] = {}
        for name, field in self.fields.items():
            try:
                if isinstance(field, Setting) and (text := self.cleaned_data.get(name)):
                    self.given[name] = field.read(text)
            except ValidationError as error:
                self.add_error(name, error)
        if not isinstance(self.given.get("others", {}), dict):
            self.add_error("others", _("Give a JSON object."))
        try:
            checked_id(self.given.get("user_id", ""))
        except ValueError:
            self.add_error("user_id", _("This is too long for an id, or has characters that cannot be printed."))

    def fill(self, arguments: dict[str, Any]) -> None:
        for name, field in self.asked.items():
            value: Any = arguments
            for step in field.path:
                value = value.get(step) if isinstance(value, dict) else None
            self.initial[name] = field.show(value)

    def blame(self, details: list[Detail]) -> None:
        """Puts what the model would be told of each argument beside its field."""
        for detail in details:
            for name, field in self.asked.items():
                if f"{detail['field']}.".startswith(f"{field.label}."):
                    self.add_error(name, detail["message"])


def _arguments(schema: Schema, path: Path, node: Any, needed: bool, room: int) -> Iterator[Argument]:
    node = _merged(schema, node)
    members = node.get("properties", {})
    if not members or len(members) > min(room, MAX_MEMBERS) or len(path) >= MAX_DEPTH:
        yield Argument(path, node, needed)
        return
    for name, member in members.items():
        is_needed = needed and name in node.get("required", ())
        yield from _arguments(schema, (*path, name), member, is_needed, room // len(members))


def _merged(schema: Schema, node: Any) -> dict[str, Any]:
    """What holds for a value, through references and "this or null". Near enough for a form: the gateway judges."""
    parts = schema.conjuncts(node)
    for part in list(parts):
        branches = [each for each in part.get("anyOf", part.get("oneOf", ())) if each != {"type": "null"}]
        parts += schema.conjuncts(branches[0]) if len(branches) == 1 else []
    merged = {key: value for part in reversed(parts) for key, value in part.items()}
    merged["properties"] = {name: each for part in parts for name, each in part.get("properties", {}).items()}
    merged["required"] = [name for part in parts for name in part.get("required", ())]
    if isinstance(items := merged.get("items"), dict):
        merged["items"] = {key: value for part in reversed(schema.conjuncts(items)) for key, value in part.items()}
    return merged


def _shape(kind: kinds.Kind, node: dict[str, Any]) -> str:
    """How to write a value that has no example."""
    if kind == "object[]":
        return kinds.as_text([dict.fromkeys(list(node["items"].get("properties", ()))[:5], "…")])
    if kinds.is_list(kind):
        return _("Separated by commas")
    formats = {"date": "2031-04-09", "date-time": "2031-04-09T15:30:00+08:00", "time": "15:30:00+08:00"}
    return formats.get(node.get("format", ""), "" if kind == "string" else str(kinds.LABELS.get(kind or "", "")))


def _end_user_fields(tool: ToolDefinition) -> dict[str, forms.Field]:
    return {
        "user_id": Setting("", _("End user's id"), span=6),
        "user_roles": Items("", _("End user's roles"), span=6, initial=", ".join(tool.permission.roles[:1])),
        "user_attributes": Pairs("", _("End user's attributes"), _("One a line."), example="region: east"),
    }
