"""A schema that every provider takes: one plain object at the root, and references only into `$defs`."""

import re
from collections.abc import Mapping
from typing import Any

from reach.arguments import Schema
from reach.arguments.problems import types_of
from reach.arguments.schema import Node, subschemas

# fmt: off
_HOLD_ONE = {"items", "contains", "additionalProperties", "propertyNames", "unevaluatedItems", "unevaluatedProperties",
             "not", "if", "then", "else", "contentSchema"}
# fmt: on
_HOLD_LIST = {"allOf", "anyOf", "oneOf", "prefixItems"}
_LEFT_OUT = {"$defs", "definitions", "$anchor", "$dynamicAnchor", "$comment"}
_NOT_AT_ROOT = {"$ref", "allOf", "anyOf", "oneOf", "not", "enum", "const"}
_SHARED = re.compile(r"#/(?:\$defs|definitions)/([A-Za-z0-9_.-]+)")


def portable(schema: Schema, aliases: Mapping[str, str] | None = None) -> dict[str, Any]:
    """It may allow more than the schema does. `aliases` is by real name."""
    writer = _Writer(schema, aliases or {})
    root = {"properties": {}} | writer.write(flat_root(schema)) | {"type": "object"}
    return root | {"$defs": shared} if (shared := writer.shared()) else root


def suits_mcp(schema: Schema) -> bool:
    """MCP wants a schema passed on whole, but clients stumble over these, or copy the argument into a header."""
    return not any(
        "x-mcp-header" in node
        or _lacks_items(node)
        or any(isinstance(each, bool) for each in node.get("properties", {}).values())
        for node in subschemas(schema.root)
    )


def _lacks_items(node: dict[str, Any]) -> bool:
    """OpenAI and Gemini refuse such an array."""
    return "array" in types_of(node) and node.get("items", True) is True


def flat_root(schema: Schema) -> dict[str, Any]:
    root = schema.root
    if root.keys().isdisjoint(_NOT_AT_ROOT):
        return root
    always, sometimes = schema.conjuncts(root), schema.variants(root)
    flat = {key: value for key, value in root.items() if key not in _NOT_AT_ROOT}
    flat["properties"] = {
        name: _joined("allOf", declarations(always, name)) or _joined("anyOf", declarations(sometimes, name))
        for name in schema.names
    }
    flat["required"] = required_by(always)
    unions = [part[keyword] for part in always for keyword in ("anyOf", "oneOf") if keyword in part]
    return noted(flat, *(_choice(schema, branches) for branches in unions))


def declarations(parts: list[dict[str, Any]], name: str) -> list[Node]:
    return [part["properties"][name] for part in parts if name in part.get("properties", ())]


def required_by(parts: list[dict[str, Any]]) -> list[str]:
    return list(dict.fromkeys(name for part in parts for name in part.get("required", ())))


def noted(node: dict[str, Any], *notes: str) -> dict[str, Any]:
    """Says in the description what the schema no longer does."""
    return node | {"description": " ".join(filter(None, [node.get("description"), *notes]))} if any(notes) else node


def _joined(keyword: str, nodes: list[Node]) -> Node:
    distinct = [node for index, node in enumerate(nodes) if node not in nodes[:index]]
    return {keyword: distinct} if distinct[1:] else distinct[0] if distinct else {}


def _choice(schema: Schema, branches: list[Node]) -> str:
    sets = dict.fromkeys(", ".join(required_by(schema.conjuncts(branch))) for branch in branches)
    return f"Give {' or '.join(f'({names})' for names in sets)}." if all(sets) else ""


class _Writer:
    def __init__(self, schema: Schema, aliases: Mapping[str, str]) -> None:
        self._schema, self._aliases = schema, aliases
        self._labels: dict[str, str] = {}
        self._unwritten: list[str] = []

    def write(self, node: Node) -> Node:
        if not isinstance(node, dict):
            return node
        written = {
            key: self._value(key, value)
            for key, value in node.items()
            if key not in _LEFT_OUT and not key.startswith("x-")
        }
        return written | {"items": {}} if _lacks_items(node) else written

    def shared(self) -> dict[str, Node]:
        """Whatever was referred to, wherever in the schema it stood."""
        found = {}
        while self._unwritten:
            reference = self._unwritten.pop(0)
            found[self._labels[reference]] = self.write(self._schema.resolve(reference))
        return found

    def _value(self, key: str, value: Any) -> Any:
        if key in _HOLD_ONE:
            return self.write(value)
        if key in _HOLD_LIST:
            return [self.write(node) for node in value]
        match key:
            case "$ref":
                return f"#/$defs/{self._label(value)}"
            case "required":
                return [self._name(name) for name in value]
            case "properties":
                return {self._name(name): self._property(name, node) for name, node in value.items()}
            case "patternProperties":
                return {pattern: self.write(node) for pattern, node in value.items()}
            case "dependentSchemas":
                return {self._name(name): self.write(node) for name, node in value.items()}
            case "dependentRequired":
                return {self._name(name): [self._name(each) for each in names] for name, names in value.items()}
        return value

    def _name(self, name: str) -> str:
        return self._aliases.get(name, name)

    def _property(self, name: str, node: Node) -> Node:
        written = self.write(node) if isinstance(node, dict) else {} if node else {"not": {}}
        return noted(written, f"Also called {name}." if name in self._aliases else "")

    def _label(self, reference: str) -> str:
        if reference not in self._labels:
            label = match[1] if (match := _SHARED.fullmatch(reference)) else "shared"
            while label in self._labels.values():
                label = f"{label}_{len(self._labels)}"
            self._labels[reference] = label
            self._unwritten.append(reference)
        return self._labels[reference]
