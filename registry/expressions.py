"""Conditions and value expressions, in CEL."""

import json
import re
from collections.abc import Collection, Iterator
from datetime import datetime
from functools import lru_cache
from typing import Any

from django.utils.translation import gettext as _

from registry.errors import with_nearest

MAX_CHARS = 2000
CALL_VARIABLES = ("args", "user", "agent", "tenant")
USER_FIELDS = ("id", "roles", "attributes")
AGENT_FIELDS = ("name", "level", "roles")

_FUNCTIONS = (
    *("bytes", "contains", "double", "duration", "dyn", "endsWith", "int", "matches", "size", "startsWith"),
    *("string", "timestamp", "type", "uint", "getDate", "getDayOfMonth", "getDayOfWeek", "getDayOfYear"),
    *("getFullYear", "getHours", "getMilliseconds", "getMinutes", "getMonth", "getSeconds"),
)
_TYPE_NAMES = ("bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint")
_STRING = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""")
_MACRO_VARIABLE = re.compile(r"\.\s*(?:all|exists|exists_one|filter|map)\s*\(\s*(\w+)\s*,")
_FIELD = re.compile(r"(?<![\w.])(args|user|agent)\s*\.\s*(\w+)\b(?!\s*\()")


class Failed(Exception):
    """The expression has no value for these variables."""


def evaluate(source: str, variables: dict[str, Any]) -> Any:
    """A JSON value. Raises Failed."""
    program, names = _compiled(source)
    try:
        # Converting a variable costs as much as it is large, so only the fields in use are handed over.
        value = program.execute({name: _used(source, name, variables[name]) for name in names if name in variables})
        return value if isinstance(value, bool) else json.loads(json.dumps(value, allow_nan=False, default=_as_text))
    except Exception as error:
        raise Failed(str(error)) from error


def verdict(source: str, variables: dict[str, Any]) -> bool | None:
    """None if the condition cannot be judged; each caller decides which side is the safe one."""
    try:
        result = evaluate(source, variables)
    except Failed:
        return None
    return result if isinstance(result, bool) else None


def mistakes(source: str, variables: Collection[str], arguments: Collection[str] | None) -> Iterator[str]:
    """What can be known to be wrong before any call. `arguments` is None where any name may occur."""
    if len(source) > MAX_CHARS:
        yield _("An expression may be %d characters long at most.") % MAX_CHARS
        return
    try:
        program, names = _compiled(source)
    except ValueError as error:
        where = re.search(r"<input>:\d+:(\d+)", str(error))
        yield _("This is not a valid CEL expression; the mistake is near character %s.") % (where[1] if where else 1)
        return
    code = _STRING.sub('""', source)
    for name in sorted(set(names) - {*variables, *_TYPE_NAMES, *_MACRO_VARIABLE.findall(code)}):
        known = ", ".join(variables)
        yield _("“%(name)s” is unknown here. Use %(known)s, and put text in quotes.") % {"name": name, "known": known}
    for name in program.functions():
        if name[0].isalpha() and name not in _FUNCTIONS:
            yield with_nearest(_("There is no function “%s”.") % name, name, _FUNCTIONS)
    fields = {"args": arguments, "user": USER_FIELDS, "agent": AGENT_FIELDS}
    for holder, name in dict.fromkeys(_FIELD.findall(code)):
        if (present := fields[holder]) is not None and name not in present:
            yield with_nearest(_("There is no “%s”.") % f"{holder}.{name}", name, present)


@lru_cache(maxsize=4096)
def _compiled(source: str) -> tuple[Any, list[str]]:
    import cel  # takes 0.4 s and 25 MB, which a gateway with no expressions need not pay

    program = cel.compile(source)
    return program, program.variables()


def _used(source: str, name: str, value: Any) -> Any:
    fields = _fields_read(source, name) if isinstance(value, dict) else None
    return value if fields is None else {field: value[field] for field in fields if field in value}


@lru_cache(maxsize=4096)
def _fields_read(source: str, name: str) -> frozenset[str] | None:
    """None unless every use of the variable is of the form `name.field`."""
    fields = frozenset(re.findall(rf"\b{re.escape(name)}\b(?:\.(\w++)(?!\s*(?:\(|//)))?", source))
    return None if "" in fields else fields


def _as_text(value: object) -> str:
    if not isinstance(value, datetime):
        raise TypeError(f"{type(value).__name__} is not a JSON value")
    return value.isoformat()
