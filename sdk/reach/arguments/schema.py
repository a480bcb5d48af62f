"""A tool's parameter schema, compiled once."""

import copy
from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from typing import Any

from jsonschema import ValidationError
from referencing import Registry
from referencing.jsonschema import DRAFT202012

from reach.arguments.formats import FORMATS
from reach.arguments.keywords import Validator
from reach.arguments.patterns import matches

# A schema is an object, or true or false.
Node = Any


def subschemas(node: Node) -> Iterator[dict[str, Any]]:
    """The node and every schema written inside it."""
    if isinstance(node, dict):
        yield node
        for child in DRAFT202012.subresources_of(node):
            yield from subschemas(child)


class Schema:
    def __init__(self, document: dict[str, Any]) -> None:
        self.root = copy.deepcopy(document)
        for node in subschemas(self.root):
            # Either would make jsonschema leave our validator or our base address behind.
            node.pop("$schema", None)
            node.pop("$id", None)
        # An empty registry: jsonschema would otherwise fetch http: and file: references.
        self._validator = Validator(self.root, format_checker=FORMATS, registry=Registry())
        self._resolver = Registry().resolver_with_root(DRAFT202012.create_resource(self.root))

    def accepts(self, value: Any, node: Node = None) -> bool:
        return next(self.errors(value, node), None) is None

    def errors(self, value: Any, node: Node = None) -> Iterator[ValidationError]:
        return (self._validator if node is None else self._validator.evolve(schema=node)).iter_errors(value)

    def resolve(self, reference: str) -> Node:
        """Raises referencing.exceptions.Unresolvable."""
        return self._resolver.lookup(reference).contents

    def conjuncts(self, node: Node) -> list[dict[str, Any]]:
        """The schemas that all hold for a value: the node, what it refers to, and its `allOf`."""
        return self._reachable(node, ("allOf",))

    def variants(self, node: Node) -> list[dict[str, Any]]:
        """Every schema that may hold for a value."""
        return self._reachable(node, ("allOf", "anyOf", "oneOf", "then", "else", "dependentSchemas"))

    @cached_property
    def names(self) -> dict[str, Node]:
        """Each top-level argument that the schema names, with its schema."""
        found: dict[str, Node] = {}
        parts = self.variants(self.root)
        for part in parts:
            found = found | part.get("properties", {}) | found
        for part in parts:
            needed = chain(part.get("required", ()), *part.get("dependentRequired", {}).values())
            found |= {name: True for name in needed if name not in found}
        return found

    @cached_property
    def speaks_of_others(self) -> bool:
        return any(part.keys() & {"additionalProperties", "unevaluatedProperties"} for part in self.variants(self.root))

    def undeclared(self, arguments: dict[str, Any]) -> list[str]:
        """Top-level arguments of which the schema says nothing."""
        others = [] if self.speaks_of_others else [name for name in arguments if name not in self.names]
        if not others:
            return others
        patterned = [pattern for part in self.variants(self.root) for pattern in part.get("patternProperties", ())]
        return [name for name in others if not any(matches(pattern, name) for pattern in patterned)]

    def _reachable(self, node: Node, keywords: tuple[str, ...]) -> list[dict[str, Any]]:
        found: dict[int, dict[str, Any]] = {}
        waiting = [node]
        while waiting:
            part = waiting.pop(0)
            if not isinstance(part, dict) or id(part) in found:
                continue
            found[id(part)] = part
            if "$ref" in part:
                waiting.append(self.resolve(part["$ref"]))
            for keyword in keywords:
                held = part.get(keyword, [])
                if keyword == "dependentSchemas" and held:
                    held = list(held.values())
                waiting += held if isinstance(held, list) else [held]
        return list(found.values())
