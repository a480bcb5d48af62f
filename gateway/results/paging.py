"""A page of a stored result. The model writes `select`, so its cost is bounded."""

import math
from collections.abc import Iterator
from typing import Any, NotRequired

import jmespath
from jmespath.exceptions import JMESPathError
from typing_extensions import TypedDict

from gateway.results.judging import searched
from gateway.results.shortening import shortened

DEFAULT_LIMIT = 20
MAX_LIMIT = 1000
MAX_PAGE_BYTES = 200_000
MAX_SELECT_CHARS = 500
# Each [a, b] or {a: x, b: y} can multiply what passes through it.
MAX_FAN_OUT = 32
LINE_CHARS = 2000
# These would turn shared references into real copies.
_COPYING_FUNCTIONS = ("join", "to_string")


class BadSelect(ValueError):
    pass


class Page(TypedDict):
    data: Any
    total: int
    truncated: NotRequired[bool]


def page(whole: Any, select: str = "", offset: int = 0, limit: int = DEFAULT_LIMIT) -> Page:
    """A list is paged by item, an object by field and a text by line. Raises BadSelect."""
    value = selected(whole, select) if select else whole
    window = slice(offset, offset + min(limit, MAX_LIMIT))
    data: Any
    if isinstance(value, list):
        data, total = value[window], len(value)
    elif isinstance(value, dict):
        data, total = dict(list(value.items())[window]), len(value)
    elif isinstance(value, str):
        lines = list(_lines(value))
        data, total = "".join(lines[window]), len(lines)
    else:
        data, total = value, int(value is not None)
    shown = shortened(data, MAX_PAGE_BYTES, MAX_PAGE_BYTES)
    return Page(data=shown, total=total) if shown == data else Page(data=shown, total=total, truncated=True)


def selected(whole: Any, select: str) -> Any:
    """Raises BadSelect."""
    check_select(select)
    try:
        return searched(select, whole)
    except (JMESPathError, RecursionError) as error:
        raise BadSelect(f"select does not fit this result: {str(error)[:200]}") from None


def check_select(select: str) -> None:
    """Raises BadSelect."""
    if len(select) > MAX_SELECT_CHARS:
        raise BadSelect(f"select may be {MAX_SELECT_CHARS} characters long at most.")
    try:
        nodes = list(_nodes(jmespath.compile(select).parsed))
        widths = [len(node["children"]) for node in nodes if node["type"].startswith("multi_select")]
        merges = [
            len(node["children"])
            for node in nodes
            if node["type"] == "function_expression" and node["value"] == "merge"
        ]
        if math.prod(widths + merges) > MAX_FAN_OUT:
            raise BadSelect("select builds too many lists or objects. Select fewer fields.")
        if any(node["type"] == "function_expression" and node["value"] in _COPYING_FUNCTIONS for node in nodes):
            raise BadSelect(f"select cannot use {' or '.join(_COPYING_FUNCTIONS)}.")
    except (JMESPathError, RecursionError) as error:
        raise BadSelect(f"select is not a JMESPath expression: {str(error)[:200]}") from None


def _nodes(node: Any) -> Iterator[dict[str, Any]]:
    if isinstance(node, dict):
        yield node
        for child in node["children"]:
            yield from _nodes(child)


def _lines(text: str) -> Iterator[str]:
    for line in text.splitlines(keepends=True):
        yield from (line[start : start + LINE_CHARS] for start in range(0, len(line), LINE_CHARS))
