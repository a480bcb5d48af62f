"""A schema in OpenAI's strict subset: every object closed, every property required, and null for one left out."""

import re
from typing import Any

from reach import strict_json
from reach.arguments import Schema, conversions
from reach.arguments.problems import types_of
from reach.arguments.schema import Node
from reach.formats.portable import declarations, flat_root, noted, required_by

# OpenAI's limits. A schema that refers to itself reaches the first.
MAX_DEPTH = 10
MAX_NODES = 5000
MAX_ENUM_VALUES = 1000
MAX_CHARS = 120_000

_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minItems", "maxItems")
_KEPT = ("description", *_BOUNDS)
_TOLD = ("format", "pattern", "minLength", "maxLength", "uniqueItems", "default")
_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")
_BEYOND_PLAIN_PATTERNS = re.compile(r"\(\?[^:]|\\[1-9bBpPk]")
_JSON_TYPES = ("null", "boolean", "integer", "number", "string")


class _Inexpressible(Exception):
    pass


def strict(schema: Schema, *, read_only: bool) -> dict[str, Any] | None:
    """None if strict mode would keep the model from a valid call, or force on it a value that it does not mean."""
    try:
        written = _Writer(schema, read_only).root()
    except _Inexpressible:
        return None
    return written if len(strict_json.dumps(written)) <= MAX_CHARS else None


class _Writer:
    def __init__(self, schema: Schema, read_only: bool) -> None:
        self._schema, self._read_only = schema, read_only
        self._nodes = self._enum_values = 0

    def root(self) -> dict[str, Any]:
        closed = self._object(self._schema.conjuncts(self._schema.root), 1)
        return noted({"type": "object"} | closed, flat_root(self._schema).get("description", ""))

    def _write(self, node: Node, depth: int, *, in_union: bool = False) -> dict[str, Any]:
        self._nodes += 1
        if depth > MAX_DEPTH or self._nodes > MAX_NODES:
            raise _Inexpressible
        parts = self._schema.conjuncts(node)
        merged = {key: value for part in reversed(parts) for key, value in part.items()}
        branches = merged.get("anyOf") or merged.get("oneOf")
        if branches and "properties" not in merged:
            common = {key: value for key, value in merged.items() if key in ("type", "items")}
            options = [self._write({"allOf": [each, common]}, depth + 1, in_union=True) for each in branches]
            return noted({"anyOf": options}, merged.get("description", ""))
        written = self._plain(merged)
        types = types_of(written)
        if "array" in types:
            if "prefixItems" in merged:
                raise _Inexpressible
            items = {"allOf": [part["items"] for part in parts if "items" in part]}
            written["items"] = self._write(items, depth + 1, in_union=in_union)
        if "object" not in types:
            return written
        if merged.get("properties") or merged.get("additionalProperties") is False:
            return written | self._object(parts, depth)
        if in_union or set(types) - {"object", "null"}:
            raise _Inexpressible
        # Argument repair reads the text as an object again.
        as_text = written | {"type": ["string", "null"] if "null" in types else "string"}
        return noted(as_text, "A JSON object, written as text.")

    def _plain(self, merged: dict[str, Any]) -> dict[str, Any]:
        choices = [merged["const"]] if "const" in merged else merged.get("enum", [])
        self._enum_values += len(choices)
        types = types_of(merged) or (["object"] if "properties" in merged else _types_among(choices))
        if not types or self._enum_values > MAX_ENUM_VALUES or any(isinstance(each, dict | list) for each in choices):
            raise _Inexpressible
        written = {"type": list(types) if len(types) > 1 else next(iter(types))}
        written |= {key: merged[key] for key in _KEPT if key in merged} | ({"enum": choices} if choices else {})
        if merged.get("format") in _FORMATS:
            written["format"] = merged["format"]
        if "pattern" in merged and not _BEYOND_PLAIN_PATTERNS.search(merged["pattern"]):
            written["pattern"] = merged["pattern"]
        told = [f"{key}: {strict_json.dumps(merged[key])}" for key in _TOLD if key in merged and key not in written]
        return noted(written, f"({', '.join(told)})" if told else "")

    def _object(self, parts: list[dict[str, Any]], depth: int) -> dict[str, Any]:
        names = list(dict.fromkeys(name for part in parts for name in part.get("properties", ())))
        for part in self._schema.variants({"allOf": parts}):
            is_open = any(map(part.get, ("additionalProperties", "unevaluatedProperties", "patternProperties")))
            if is_open or not {*part.get("properties", ()), *part.get("required", ())} <= set(names):
                raise _Inexpressible
        required, properties = required_by(parts), {}
        for name in names:
            node = {"allOf": declarations(parts, name)}
            written = self._write(node, depth + 1)
            properties[name] = written if name in required else self._optional(node, written)
        return {"properties": properties, "required": names, "additionalProperties": False}

    def _optional(self, node: Node, written: dict[str, Any]) -> dict[str, Any]:
        if self._schema.accepts(None, node):
            # This null would be sent, and to a write it may mean "erase the field".
            if self._read_only or any(part.get("default", ...) is None for part in self._schema.conjuncts(node)):
                return written
            raise _Inexpressible
        if "anyOf" in written:
            return written | {"anyOf": [*written["anyOf"], {"type": "null"}]}
        nullable = written | {"type": list(dict.fromkeys([*types_of(written), "null"]))}
        return nullable | {"enum": [*written["enum"], None]} if None not in written.get("enum", [None]) else nullable


def _types_among(choices: list[Any]) -> list[str]:
    kinds = (next((kind for kind in _JSON_TYPES if conversions.has_type(each, [kind])), "") for each in choices)
    return list(dict.fromkeys(kinds))
