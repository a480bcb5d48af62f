"""The types that a row offers, and the keywords of JSON Schema that its fields stand for under each."""

from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from reach import strict_json
from registry.admin.tools.fields import json_or_text, quoted, read_json, read_number, split_items, unquoted
from registry.admin.tools.patching import Document, put

Kind = str | None

LABELS = {
    "string": _("Text"),
    "integer": _("Whole number"),
    "number": _("Number"),
    "boolean": _("Yes or no"),
    "object": _("Object"),
    "string[]": _("List of texts"),
    "integer[]": _("List of whole numbers"),
    "number[]": _("List of numbers"),
    "object[]": _("List of objects"),
    "[]": _("List"),
}
# Of a list, these describe each item.
_OF_ITEMS = {"allowed": "enum", "format": "format", "pattern": "pattern"}
_LIMITS = {
    "string": ("minLength", "maxLength"),
    "list": ("minItems", "maxItems"),
    "object": ("minProperties", "maxProperties"),
}


def of(schema: Any) -> Kind:
    """That a value may also be null is not shown, and is kept."""
    types = [each for each in _types(schema) if each != "null"]
    if types == ["array"]:
        of_items = f"{of(schema.get('items'))}[]"
        return of_items if of_items in LABELS else "[]"
    return types[0] if len(types) == 1 else None


def is_list(kind: Kind) -> bool:
    return (kind or "").endswith("[]")


def retype(schema: Document, kind: Kind, facets: list[str]) -> None:
    """Clears the facets, which are then set again for the new type."""
    for name in facets:
        if name != "example":
            set_facet(schema, name, None)
    if is_list(of(schema)) and isinstance(schema.get("items"), dict):
        put(schema, "items.type", None)
    outer = "array" if is_list(kind) else kind
    put(schema, "type", [outer, "null"] if outer and "null" in _types(schema) else outer)
    if kind and is_list(kind) and kind != "[]":
        schema["items"] = {"type": kind.removesuffix("[]")} | _items(schema)


def facet_text(schema: Document, name: str) -> str | None:
    if name == "example":
        examples = examples_of(schema)
        return as_text(examples[0]) if examples else None
    holder, keyword = _place(schema, name)
    if (value := holder.get(keyword)) is None:
        return None
    if name == "allowed":
        return ", ".join(_item_text(each, of(holder)) for each in value)
    return as_text(value)


def read_facet(kind: Kind, name: str, text: str) -> Any:
    """Raises ValidationError."""
    if name == "example":
        return read_value(kind, text)
    if name == "allowed":
        return [_read_item((kind or "").removesuffix("[]"), each) for each in split_items(text)]
    if name in ("least", "most"):
        if kind == "boolean":
            raise ValidationError(gettext("This type has no limits."))
        is_length = is_list(kind) or kind in _LIMITS
        if is_length and not text.isdecimal():
            raise ValidationError(gettext("Give a whole number."))
        return read_number(text)
    return text


def set_facet(schema: Document, name: str, value: Any) -> None:
    if name == "example":
        if "example" in schema and "examples" not in schema:
            put(schema, "example", value)
        else:
            put(schema, "examples", [*([] if value is None else [value]), *schema.get("examples", [])[1:]] or None)
        return
    holder, keyword = _place(schema, name)
    if holder is schema or value is not None or keyword in holder:
        put(schema, keyword if holder is schema else f"items.{keyword}", value)


def can_show_allowed(schema: Document) -> bool:
    holder, keyword = _place(schema, "allowed")
    if keyword not in holder:
        return True
    try:
        return bool(read_facet(of(schema), "allowed", facet_text(schema, "allowed") or "") == holder[keyword] != [])
    except ValidationError:
        return False


def unshown(schema: Document) -> list[str]:
    kind = of(schema)
    shown = {"title", "description", "example", "examples", *_limits(kind), *(["type"] if kind else [])}
    if not is_list(kind):
        return [keyword for keyword in schema if keyword not in {*shown, *_OF_ITEMS.values()}]
    inner = [f"items.{keyword}" for keyword in _items(schema) if keyword not in ("type", *_OF_ITEMS.values())]
    return [keyword for keyword in schema if keyword not in {*shown, "items"}] + inner


def examples_of(schema: Document) -> list[Any]:
    return list(schema.get("examples") or ([schema["example"]] if "example" in schema else []))


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else strict_json.dumps(value)


def read_value(kind: Kind, text: str) -> Any:
    """Raises ValidationError."""
    if kind == "string":
        return text
    if kind and is_list(kind) and not text.startswith("["):
        return [_read_item(kind.removesuffix("[]"), each) for each in split_items(text)]
    if kind in ("integer", "number"):
        if not isinstance(number := read_number(text), int) and kind == "integer":
            raise ValidationError(gettext("Give a whole number."))
        return number
    if kind == "boolean":
        if text.lower() not in ("true", "false"):
            raise ValidationError(gettext("Give true or false."))
        return text.lower() == "true"
    return read_json(text) if kind else json_or_text(text)


def _read_item(kind: Kind, text: str) -> Any:
    return unquoted(text) if kind == "string" else read_value(kind, text)


def _item_text(value: Any, kind: Kind) -> str:
    return quoted(value) if kind == "string" and isinstance(value, str) else strict_json.dumps(value)


def _types(schema: Any) -> list[str]:
    given = schema.get("type", []) if isinstance(schema, dict) else []
    return [given] if isinstance(given, str) else list(given)


def _items(schema: Document) -> Document:
    return schema["items"] if isinstance(schema.get("items"), dict) else {}


def _limits(kind: Kind) -> tuple[str, str]:
    return _LIMITS.get("list" if is_list(kind) else kind or "", ("minimum", "maximum"))


def _place(schema: Document, name: str) -> tuple[Document, str]:
    if name in _OF_ITEMS:
        return _items(schema) if is_list(of(schema)) else schema, _OF_ITEMS[name]
    return schema, _limits(of(schema))[name == "most"]
