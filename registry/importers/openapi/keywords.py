"""The keywords of a schema that hold plain values, mended into valid JSON Schema 2020-12 or left out."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import Any

import regex

from reach import strict_json
from reach.arguments import patterns
from reach.arguments.formats import FORMATS
from registry.importers.arguments import Document
from registry.importers.openapi.document import is_on, listed, mapping, text

MAX_SAMPLE_CHARS = 300
MAX_PATTERN_CHARS = 2000
_TYPES = {
    **{name: name for name in ("string", "integer", "number", "boolean", "array", "object", "null")},
    **dict.fromkeys(("int", "long", "int32", "int64"), "integer"),
    **dict.fromkeys(("float", "double", "decimal"), "number"),
    **dict.fromkeys(("file", "date", "text"), "string"),
    "bool": "boolean",
    "list": "array",
}
_COUNTS = ("Length", "Items", "Properties")
_LOWER = ("minimum", "exclusiveMinimum", *(f"min{each}" for each in _COUNTS))
_UPPER = ("maximum", "exclusiveMaximum", *(f"max{each}" for each in _COUNTS))
_CONSTRAINTS = [key for key in ("type", "pattern", *_LOWER, *_UPPER) if not key.startswith("exclusive")]


def plain_keywords(parts: list[Document], nullable: bool) -> Document:
    """Of a value for which all the parts hold. Where they cannot all be kept, the first wins."""
    types = _types(parts)
    found: Document = {"type": types} if types else {}
    for part in parts:
        for key, value in _of_part(part, types):
            if key in found and key in _LOWER + _UPPER:
                value = (max if key in _LOWER else min)(value, found[key])
            elif key in found and key == "enum":
                allowed = set(map(strict_json.canonical, value))
                value = [each for each in found[key] if strict_json.canonical(each) in allowed] or value
            elif key in found:
                continue
            found[key] = value
    if nullable or "null" in types:
        found |= {
            key: [*found[key], null]
            for key, null in (("type", "null"), ("enum", None))
            if null not in found.get(key, [null])
        }
    if "examples" in found and not FORMATS.conforms(found["examples"][0], found.get("format", "")):
        del found["examples"]
    if len(found.get("type", ())) == 1:
        found["type"] = found["type"][0]
    return found


def unread(parts: list[Document], found: Document) -> list[str]:
    """The constraints that were given, and that `plain_keywords` could not use."""
    given = {key for part in parts for key in _CONSTRAINTS if part.get(key) not in (None, "")}
    return sorted(key for key in given if key not in found and f"exclusive{key.title()}" not in found)


def samples(holder: Document) -> list[Any]:
    """At most one short example, from any of the places where a schema or a parameter may have it."""
    named = [mapping(each).get("value") for each in islice(mapping(holder.get("examples")).values(), 1)]
    given = [holder.get("example"), holder.get("x-example"), *listed(holder.get("examples"))[:1], *named]
    return [each for each in given if each is not None and _is_short(each)][:1]


def _types(parts: list[Document]) -> list[str]:
    found: list[str] = []
    for part in parts:
        given = listed(part.get("type"))[:20] or [part.get("type")]
        own = list(dict.fromkeys(_TYPES[name] for each in given if (name := text(each, 20).lower()) in _TYPES))
        found = [each for each in found if each in own] or ([] if own == ["integer"] else found) or own
    implied = [
        kind for key, kind in (("properties", "object"), ("items", "array")) if any(key in each for each in parts)
    ]
    return found or implied[:1]


def _of_part(part: Document, types: list[str]) -> Iterator[tuple[str, Any]]:
    if description := text(part.get("description")) or text(part.get("title")):
        yield "description", description
    if (
        form := "binary"
        if part.get("type") == "file" or part.get("contentEncoding") == "binary"
        else text(part.get("format"), 40)
    ):
        yield "format", form
    elif part.get("contentMediaType") == "application/octet-stream" and "contentEncoding" not in part:
        yield "format", "binary"
    choices = [part["const"]] if "const" in part else listed(part.get("enum"))
    # Some generators repeat the choices of a list's items on the list.
    if choices and ("array" not in types or isinstance(choices[0], list)):
        yield "enum", [_as_type(each, types) for each in choices]
    if pattern := _pattern(part.get("pattern")):
        yield "pattern", pattern
    yield from _limits(part)
    if is_on(part.get("uniqueItems")):
        yield "uniqueItems", True
    if part.get("default") is not None and _is_short(part["default"]):
        yield "default", _as_type(part["default"], types)
    if examples := samples(part):
        yield "examples", [_as_type(each, types) for each in examples]


def _limits(part: Document) -> Iterator[tuple[str, Any]]:
    for key in (*_LOWER, *_UPPER, "multipleOf"):
        value = _as_type(part.get(key), ["number"])
        if not isinstance(value, int | float) or isinstance(value, bool) or not abs(value) < 1e308:
            continue
        if key.endswith(_COUNTS):
            if value >= 0:
                yield key, math.floor(value)
        elif key != "multipleOf" or value > 0:
            # Before 3.1, exclusiveMinimum is a switch on minimum.
            exclusive = f"exclusive{key.title()}"
            yield exclusive if is_on(part.get(exclusive)) else key, value


def _as_type(value: Any, types: list[str]) -> Any:
    """Authors leave out quotes, or add them."""
    kinds = set(types) - {"null"}
    if kinds == {"string"} and isinstance(value, int | float):
        return strict_json.dumps(value)
    if kinds and kinds <= {"integer", "number", "boolean"} and isinstance(value, str):
        try:
            return strict_json.loads(value)
        except strict_json.BadJSON:
            return value
    return value


def _pattern(given: Any) -> str:
    if not isinstance(given, str) or len(given) > MAX_PATTERN_CHARS or not given.isprintable():
        return ""
    pattern = given[1:-1] if given.startswith("/^") and given.endswith("/") else given
    try:
        patterns.compiled(pattern)
    except (regex.error, OverflowError, RecursionError):
        return ""
    return pattern


def _is_short(value: Any) -> bool:
    """Stops at the limit, since many places may refer to one huge value."""
    left, waiting = MAX_SAMPLE_CHARS, [value]
    while waiting and left >= 0:
        each = waiting.pop()
        left -= 1 + (len(each) if isinstance(each, str | list | dict) else 0)
        if left >= 0 and isinstance(each, list | dict):
            waiting += [*each, *mapping(each).values()]
    return left >= 0
