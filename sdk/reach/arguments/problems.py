"""Validation errors as sentences that say what would be right. They never quote the value, which may be sensitive."""

import difflib
import math
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from jsonschema import ValidationError

from reach.arguments.conversions import kind_of
from reach.arguments.patterns import TooSlow
from reach.arguments.schema import Node, Schema
from reach.strict_json import dumps

Path = tuple[str | int, ...]

MAX_LISTED = 30
_SURROGATE = re.compile("[\ud800-\udfff]")
_KINDS = {
    "array": "a list",
    "boolean": "true or false",
    "integer": "a whole number",
    "null": "null",
    "number": "a number",
    "object": "an object",
    "string": "a string",
}
_FORMATS = {
    "date": "a date as YYYY-MM-DD, such as 2025-01-31",
    "date-time": "a date and time with its offset, such as 2025-01-31T09:30:00+08:00",
    "duration": "an ISO duration, such as P1DT2H",
    "email": "an e-mail address",
    "hostname": "a host name",
    "ipv4": "an IPv4 address",
    "ipv6": "an IPv6 address",
    "time": "a time with its offset, such as 09:30:00+08:00",
    "uri": "an absolute URL",
    "uri-reference": "a URL",
    "uuid": "a UUID",
}
_LIMITS = ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum", "minLength", "maxLength", "pattern")
_RULES = {
    "const": "Must be {}.",
    "contains": "Must hold an item that fits {}.",
    "exclusiveMaximum": "Must be less than {}.",
    "exclusiveMinimum": "Must be more than {}.",
    "maxContains": "Must hold at most {} matching items.",
    "maxItems": "Must hold at most {} items.",
    "maxLength": "Must be at most {} characters long.",
    "maxProperties": "Must hold at most {} fields.",
    "maximum": "Must be at most {}.",
    "minContains": "Must hold at least {} matching items.",
    "minItems": "Must hold at least {} items.",
    "minLength": "Must be at least {} characters long.",
    "minProperties": "Must hold at least {} fields.",
    "minimum": "Must be at least {}.",
    "multipleOf": "Must be a multiple of {}.",
    "not": "Must not fit {}.",
    "pattern": "Must match the pattern {}.",
    "uniqueItems": "Must not hold the same item twice.",
}


@dataclass(frozen=True)
class Problem:
    field: str
    message: str


def dotted(path: Iterable[str | int]) -> str:
    return _SURROGATE.sub("\ufffd", ".".join(str(step)[:100] for step in path))


def types_of(part: dict[str, Any]) -> list[str]:
    declared = part.get("type", [])
    return [declared] if isinstance(declared, str) else declared


def explain(schema: Schema, value: Any, most: int) -> list[Problem]:
    return list(islice((problem for error in schema.errors(value) for problem in _problems(schema, error)), most))


def unknown_argument(path: Path, name: str, known: Iterable[str]) -> Problem:
    names = list(known)
    if close := difflib.get_close_matches(name[:100], names, n=1):
        advice = f"Did you mean {close[0]}?"
    else:
        advice = f"Leave it out; the known ones are {_listed(names)}." if names else "Leave it out."
    return Problem(dotted((*path, name)), f"Not a known argument. {advice}")


def unsendable(value: Any) -> Iterator[Problem]:
    """Values that Python can hold but JSON in UTF-8 cannot."""
    for path, leaf in _leaves(value):
        if isinstance(leaf, str) and not leaf.isascii() and _SURROGATE.search(leaf):
            yield Problem(dotted(path), "Holds half of a surrogate pair. Send whole characters.")
        elif isinstance(leaf, float) and not math.isfinite(leaf):
            yield Problem(dotted(path), "Must be a finite number.")


def too_slow(error: TooSlow, value: Any) -> Problem:
    path = next((path for path, leaf in _leaves(value) if leaf == error.text), ())
    return Problem(dotted(path), f"Takes too long to check. Must plainly match {dumps(error.pattern)[:300]}.")


def rules_out_branch(error: ValidationError) -> bool:
    return _is_another_type(error) or _is_another_tag(error)


def _leaves(value: Any) -> Iterator[tuple[Path, Any]]:
    """Every key, string and float, with its path."""
    waiting: deque[tuple[Path, Any]] = deque([((), value)])
    while waiting:
        path, held = waiting.popleft()
        if not isinstance(held, (dict, list)):
            yield path, held
            continue
        for step, item in held.items() if isinstance(held, dict) else enumerate(held):
            if isinstance(step, str):
                yield (*path, step), step
            if isinstance(item, (str, float)):
                yield (*path, step), item
            elif item and isinstance(item, (dict, list)):
                waiting.append(((*path, step), item))


def _problems(schema: Schema, error: ValidationError) -> Iterator[Problem]:
    path = tuple(error.absolute_path)
    if error.validator in ("additionalProperties", "unevaluatedProperties"):
        part = _part(error)
        holders = [part] if error.validator == "additionalProperties" else schema.conjuncts(part)
        yield unknown_argument(path[:-1], str(path[-1]), (n for each in holders for n in each.get("properties", ())))
    elif error.validator in ("anyOf", "oneOf") and (causes := _meant_branch(error)):
        for cause in causes:
            yield from _problems(schema, cause)
    else:
        yield Problem(dotted(path), _sentence(schema, error))


def _meant_branch(error: ValidationError) -> list[ValidationError]:
    """The errors of the only branch whose type and tags the value has."""
    by_branch: dict[Any, list[ValidationError]] = {}
    for cause in error.context:
        by_branch.setdefault(cause.relative_schema_path[0] if cause.relative_schema_path else None, []).append(cause)
    typed = [causes for causes in by_branch.values() if not any(map(_is_another_type, causes))]
    meant = typed if len(typed) == 1 else [causes for causes in typed if not any(map(_is_another_tag, causes))]
    return meant[0] if len(meant) == 1 else []


def _is_another_type(error: ValidationError) -> bool:
    return not error.relative_path and error.validator in ("type", "const", None)


def _is_another_tag(error: ValidationError) -> bool:
    rule: Any = error.validator_value
    return len(error.relative_path) == 1 and (
        error.validator == "const" or (error.validator == "enum" and len(rule) == 1)
    )


def _sentence(schema: Schema, error: ValidationError) -> str:
    keyword, part = str(error.validator), _part(error)
    if keyword == "required":
        name = error.path[-1]
        node = part.get("properties", {}).get(
            name, schema.names.get(str(name)) if len(error.absolute_path) == 1 else True
        )
        meaning = node.get("description", "") if isinstance(node, dict) else ""
        return f"Required. Give {_expected(schema, node)}" + (f" ({meaning[:200]})." if meaning else ".")
    if keyword == "oneOf" and not error.context:
        return "Fits more than one of the allowed forms. Give the fields of only one."
    if keyword == "propertyNames":
        return f"Its name is not allowed. {_sentence(schema, error.context[0])}"
    if keyword == "type":
        return f"Must be {_expected(schema, part)}, not this {kind_of(error.instance)}."
    if keyword in ("enum", "format", "anyOf", "oneOf"):
        return f"Must be {_expected(schema, {keyword: error.validator_value})}."
    if keyword in _RULES:
        return _RULES[keyword].format(dumps(error.validator_value)[:300])
    return error.message if keyword == "dependentRequired" else "Not allowed here. Leave it out."


def _expected(schema: Schema, node: Node, depth: int = 0) -> str:
    part = {key: rule for each in reversed(schema.conjuncts(node)) for key, rule in each.items()}
    if "const" in part:
        return dumps(part["const"])
    if "enum" in part:
        return f"one of {_listed([dumps(choice) for choice in part['enum']])}"
    if part.get("format") in _FORMATS:
        return _FORMATS[part["format"]]
    if (branches := part.get("anyOf") or part.get("oneOf")) and depth < 3:
        return " or ".join(dict.fromkeys(_expected(schema, branch, depth + 1) for branch in branches[:MAX_LISTED]))
    if required := part.get("required"):
        properties = part.get("properties", {})
        tags = {name: each["const"] for name, each in properties.items() if isinstance(each, dict) and "const" in each}
        return (
            f"an object with {_listed([f'{name} {dumps(tags[name])}' if name in tags else name for name in required])}"
        )
    kinds = " or ".join(_KINDS[kind] for kind in types_of(part)) or "a value"
    limits = [f"{key} {dumps(part[key])[:300]}" for key in _LIMITS if key in part]
    return f"{kinds} with {' and '.join(limits)}" if limits else kinds


def _part(error: ValidationError) -> dict[str, Any]:
    return dict(error.schema) if isinstance(error.schema, dict) else {}


def _listed(words: list[str]) -> str:
    more = f" and {len(words) - MAX_LISTED} more" if len(words) > MAX_LISTED else ""
    return ", ".join(words[:MAX_LISTED]) + more
