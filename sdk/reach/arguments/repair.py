"""Walks a value and its schema together, and converts only the parts that fail."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from reach.arguments import budget, conversions
from reach.arguments.conversions import NOTHING
from reach.arguments.keywords import extra_names, name_matches
from reach.arguments.problems import Path, dotted, types_of
from reach.arguments.schema import Node, Schema
from reach.strict_json import canonical

_SCALARS: dict[str, Callable[[Any], Any]] = {
    "null": conversions.to_null,
    "boolean": conversions.to_boolean,
    "integer": conversions.to_integer,
    "number": conversions.to_number,
    "string": conversions.to_string,
    "object": conversions.to_object,
}
_FORMATS = {"date": conversions.to_date, "date-time": conversions.to_date_time}


@dataclass(frozen=True)
class Repair:
    """Holds no values, so that it can be shown and logged even for a sensitive argument."""

    field: str
    change: str


class Repairer:
    def __init__(self, schema: Schema, *, read_only: bool) -> None:
        self.schema, self.read_only = schema, read_only
        self.repairs: list[Repair] = []

    def repair(self, value: Any, node: Node, path: Path = ()) -> Any:
        budget.check()
        parts = self.schema.conjuncts(node)
        for part in parts:
            value = self._spelling(self._type(value, part, path), part, path)
        if isinstance(value, dict):
            value = self._members(value, parts, path)
        elif isinstance(value, list):
            value = [self._each(item, _item_nodes(parts, index), (*path, index)) for index, item in enumerate(value)]
        for part in parts:
            value = self._branches(value, part, path)
        return value

    def _each(self, value: Any, nodes: list[Node], path: Path) -> Any:
        return self.repair(value, nodes[0] if len(nodes) == 1 else {"allOf": nodes}, path) if nodes else value

    def _type(self, value: Any, part: dict[str, Any], path: Path) -> Any:
        types = types_of(part)
        if not types or conversions.has_type(value, types):
            return value
        for kind, convert in _SCALARS.items():
            if kind in types and (converted := convert(value)) is not NOTHING:
                return self._note(converted, path, f"{conversions.kind_of(value)} to {kind}")
        if "array" in types and (items := conversions.to_array(value, split=self._splits(part))) is not NOTHING:
            return self._note(items, path, f"{conversions.kind_of(value)} to array")
        return value

    def _splits(self, part: dict[str, Any]) -> bool:
        if self.read_only:
            return True
        items = self.schema.variants(part.get("items"))
        if choices := [choice for each in items for choice in each.get("enum", ())]:
            return not any(conversions.COMMA.search(str(choice)) for choice in choices)
        types = {kind for each in items for kind in types_of(each)}
        return bool(types) and types <= {"integer", "number"}

    def _spelling(self, value: Any, part: dict[str, Any], path: Path) -> Any:
        choices = [part["const"]] if "const" in part else part.get("enum")
        if choices and not self.schema.accepts(value, {"enum": choices}):
            if (choice := conversions.to_choice(value, choices)) is not NOTHING:
                return self._note(choice, path, "matched to an allowed value")
        elif (form := part.get("format")) in _FORMATS and not self.schema.accepts(value, {"format": form}):
            iso = _FORMATS[form](value)
            if iso is not NOTHING:
                return self._note(iso, path, f"rewritten as an ISO {form}")
        return value

    def _members(self, value: dict[str, Any], parts: list[dict[str, Any]], path: Path) -> dict[str, Any]:
        required = {name for part in parts for name in part.get("required", ())}
        repaired = {}
        for name, item in value.items():
            nodes = _member_nodes(parts, name)
            if item is None and name not in required and not all(self.schema.accepts(None, node) for node in nodes):
                self._note(None, (*path, name), "null dropped")
            else:
                repaired[name] = self._each(item, nodes, (*path, name))
        return repaired

    def _branches(self, value: Any, part: dict[str, Any], path: Path) -> Any:
        for keyword in ("anyOf", "oneOf"):
            if keyword in part and not any(self.schema.accepts(value, branch) for branch in part[keyword]):
                value = self._union(value, part[keyword], path)
        if "if" in part:
            value = self.repair(value, part.get("then" if self.schema.accepts(value, part["if"]) else "else"), path)
        for name, dependent in part.get("dependentSchemas", {}).items():
            if isinstance(value, dict) and name in value:
                value = self.repair(value, dependent, path)
        return value

    def _union(self, value: Any, branches: list[Node], path: Path) -> Any:
        """The branch that needs the fewest repairs wins. A tie between different values is a guess, so none does."""
        tried = []
        for branch in branches:
            trial = Repairer(self.schema, read_only=self.read_only)
            result = trial.repair(value, branch, path)
            tried.append((result, trial.repairs, self.schema.accepts(result, branch)))
        # With no branch that fits, repairing what can be leaves only the truly bad fields to report.
        fitting = [each for each in tried if each[2]] or [each for each in tried if each[1]]
        # Wrapping fits almost anything, so "5" is 5 before it is ["5"].
        fitting = [each for each in fitting if not isinstance(each[0], list)] or fitting
        fewest = min((len(repairs) for _, repairs, _ in fitting), default=0)
        best = {canonical(result): (result, repairs) for result, repairs, _ in fitting if len(repairs) == fewest}
        if len(best) != 1:
            return value
        ((result, repairs),) = best.values()
        self.repairs += repairs
        return result

    def _note(self, value: Any, path: Path, change: str) -> Any:
        self.repairs.append(Repair(dotted(path), change))
        return value


def _member_nodes(parts: list[dict[str, Any]], name: str) -> list[Node]:
    nodes = []
    for part in parts:
        if name in part.get("properties", ()):
            nodes.append(part["properties"][name])
        nodes += [node for pattern, node in part.get("patternProperties", {}).items() if name_matches(pattern, name)]
        if "additionalProperties" in part and extra_names({name: None}, part):
            nodes.append(part["additionalProperties"])
    return nodes


def _item_nodes(parts: list[dict[str, Any]], index: int) -> list[Node]:
    nodes = [
        part["prefixItems"][index] if index < len(part.get("prefixItems", ())) else part.get("items") for part in parts
    ]
    return [node for node in nodes if node is not None]
