"""jsonschema's validator, with the keywords replaced that are slow, unbounded or inexact in it."""

import re
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

from jsonschema import Draft202012Validator, FormatChecker, ValidationError, validators

from reach.arguments import budget, patterns
from reach.strict_json import canonical

Errors = Iterator[ValidationError]

_EMAIL = re.compile(r"[^@\s]+@[^@\s.]+(\.[^@\s.]+)+")
_DURATION = re.compile(r"P(?=.)(\d+W|(\d+Y)?(\d+M)?(\d+D)?(T(?=.)(\d+H)?(\d+M)?(\d+S)?)?)", re.ASCII)

# A fixed list, so that what is checked does not depend on which other packages are installed.
FORMATS = FormatChecker(())
for _name in ("date", "date-time", "time", "hostname", "ipv4", "ipv6", "uri", "uri-reference", "uuid"):
    FORMATS.checkers[_name] = Draft202012Validator.FORMAT_CHECKER.checkers[_name]


@FORMATS.checks("email")
def _is_email(value: object) -> bool:
    return not isinstance(value, str) or bool(_EMAIL.fullmatch(value))


@FORMATS.checks("duration")
def _is_duration(value: object) -> bool:
    return not isinstance(value, str) or bool(_DURATION.fullmatch(value))


def name_matches(pattern: str, name: str) -> bool:
    if (found := patterns.matches(pattern, name)) is None:
        raise budget.Exhausted
    return found


def extra_names(value: dict[str, Any], schema: dict[str, Any]) -> list[str]:
    named, patterned = schema.get("properties", {}), schema.get("patternProperties", {})
    return [name for name in value if name not in named and not any(name_matches(each, name) for each in patterned)]


def _pattern(validator: Any, pattern: str, value: Any, schema: Any) -> Errors:
    if isinstance(value, str) and not patterns.matches(pattern, value):
        yield ValidationError("pattern")


def _pattern_properties(validator: Any, patterned: dict[str, Any], value: Any, schema: Any) -> Errors:
    for pattern, subschema in patterned.items() if isinstance(value, dict) else ():
        for name, item in value.items():
            if name_matches(pattern, name):
                yield from validator.descend(item, subschema, path=name, schema_path=pattern)


def _additional_properties(validator: Any, allowed: Any, value: Any, schema: Any) -> Errors:
    for name in extra_names(value, schema) if isinstance(value, dict) else ():
        if allowed is False:
            yield ValidationError("additionalProperties", path=[name])
        else:
            yield from validator.descend(value[name], allowed, path=name)


def _required(validator: Any, names: list[str], value: Any, schema: Any) -> Errors:
    for name in names if isinstance(value, dict) else ():
        if name not in value:
            yield ValidationError("required", path=[name])


def _dependent_required(validator: Any, needs: dict[str, list[str]], value: Any, schema: Any) -> Errors:
    for given, names in needs.items() if isinstance(value, dict) else ():
        for name in names:
            if given in value and name not in value:
                yield ValidationError(f"Required when {given} is given.", path=[name])


def _unique_items(validator: Any, unique: bool, value: Any, schema: Any) -> Errors:
    if unique and isinstance(value, list) and len({canonical(item) for item in value}) < len(value):
        yield ValidationError("uniqueItems")


def _multiple_of(validator: Any, step: float, value: Any, schema: Any) -> Errors:
    # As written in decimal: in binary, 19.9 is no multiple of 0.01.
    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError("multipleOf")


def _reference(validator: Any, reference: str, value: Any, schema: Any) -> Errors:
    budget.check()
    yield from Draft202012Validator.VALIDATORS["$ref"](validator, reference, value, schema)


Validator = validators.extend(
    Draft202012Validator,
    {
        "$ref": _reference,
        "additionalProperties": _additional_properties,
        "dependentRequired": _dependent_required,
        "multipleOf": _multiple_of,
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "required": _required,
        "uniqueItems": _unique_items,
    },
)
