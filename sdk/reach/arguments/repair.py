"""Walks a value and its schema together, and converts only the parts that fail."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import Any

from reach.arguments import budget, conversions
from reach.arguments.conversions import NOTHING
from reach.arguments.keywords import MAX_BRANCH_ERRORS, extra_names
from reach.arguments.patterns import matches
from reach.arguments.problems import Path, dotted, rules_out_branch, types_of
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
            value = self._type(value, part, path)
        for part in parts:
            value = self._spelling(value, part, path)
        if isinstance(value, dict):
            value = self._members(value, parts, path)
        elif isinstance(value, list):
            value = [self._each(item, _item_nodes(parts, index), (*path, index)) for index, item in enumerate(value)]
        for part in parts:
            value = self._branches(value, part, path)
        return value

    def _each(self, value: Any, nodes: list[Node], path: Path) -> Any:
        return self.repair(value, nodes[0] if len(nodes) == 1 else {"allOf": nodes}, path) if nodes else value

    def _trial(self) -> "Repairer":
        return Repairer(self.schema, read_only=self.read_only)

    def _type(self, value: Any, part: dict[str, Any], path: Path) -> Any:
        types = types_of(part)
        if not types or conversions.has_type(value, types):
            return value
        for kind, convert in _SCALARS.items():
            if kind in types and (converted := convert(value)) is not NOTHING:
                return self._note(converted, path, f"{conversions.kind_of(value)} to {kind}")
        return self._list(value, part, path) if "array" in types else value

    def _list(self, value: Any, part: dict[str, Any], path: Path) -> Any:
        # [1, 2] as a list of lists could be [[1, 2]] or [[1], [2]], so an item must spell its brackets.
        is_item = bool(path) and isinstance(path[-1], int)
        if is_item and not (isinstance(value, str) and value.lstrip().startswith("[")):
            return value
        if (items := conversions.to_array(value, split=self._splits(part))) is NOTHING:
            return value
        trial = self._trial()
        if items == [value]:
            # A lone value becomes a list only if it is a good item; otherwise the mistake is in the field itself.
            nodes = _item_nodes([part], 0)
            items = [trial._each(value, nodes, (*path, 0))]
            if not all(self.schema.accepts(items[0], node) for node in nodes):
                return value
        self._note(items, path, f"{conversions.kind_of(value)} to array")
        self.repairs += trial.repairs
        return items

    def _splits(self, part: dict[str, Any]) -> bool:
        if self.read_only:
            return True
        items = self.schema.variants(part.get("items"))
        choices = [choice for each in items for choice in _choices(each)]
        types = {kind for each in items if not _choices(each) for kind in types_of(each)}
        if any(conversions.COMMA.search(str(choice)) for choice in choices):
            return False
        return bool(choices or types) and types <= {"integer", "number", "null"}

    def _spelling(self, value: Any, part: dict[str, Any], path: Path) -> Any:
        choices = _choices(part)
        is_misspelled = choices and not self.schema.accepts(value, {"enum": choices})
        if is_misspelled and (choice := conversions.to_choice(value, choices)) is not NOTHING:
            return self._note(choice, path, "matched to an allowed value")
        if (form := part.get("format")) in _FORMATS and not self.schema.accepts(value, {"format": form}):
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
        """The closest branch wins. A tie between different values is a guess, so then none does."""
        tried = [self._try_branch(value, branch, path) for branch in branches]
        closest = min(distance for distance, _, _ in tried)
        best = [(result, repairs) for distance, result, repairs in tried if distance == closest]
        if len(best) > 1 and len({canonical(result) for result, _ in best}) > 1:
            return value
        result, repairs = best[0]
        self.repairs += repairs
        return result

    def _try_branch(self, value: Any, branch: Node, path: Path) -> tuple[tuple[int, ...], Any, list[Repair]]:
        trial = self._trial()
        result = trial.repair(value, branch, path)
        # With no branch that fits, repairing for the closest leaves only the truly bad fields to report.
        errors = list(islice(self.schema.errors(result, branch), MAX_BRANCH_ERRORS))
        # A list fits almost anything, so "5" is 5 before it is ["5"].
        distance = (any(map(rules_out_branch, errors)), len(errors), isinstance(result, list), len(trial.repairs))
        return distance, result, trial.repairs

    def _note(self, value: Any, path: Path, change: str) -> Any:
        self.repairs.append(Repair(dotted(path), change))
        return value


def _choices(part: dict[str, Any]) -> list[Any]:
    return [part["const"]] if "const" in part else part.get("enum", [])


def _member_nodes(parts: list[dict[str, Any]], name: str) -> list[Node]:
    nodes = []
    for part in parts:
        if name in part.get("properties", ()):
            nodes.append(part["properties"][name])
        nodes += [node for pattern, node in part.get("patternProperties", {}).items() if matches(pattern, name)]
        if "additionalProperties" in part and extra_names({name: None}, part):
            nodes.append(part["additionalProperties"])
    return nodes


def _item_nodes(parts: list[dict[str, Any]], index: int) -> list[Node]:
    nodes = [
        part["prefixItems"][index] if index < len(part.get("prefixItems", ())) else part.get("items") for part in parts
    ]
    return [node for node in nodes if node is not None]
