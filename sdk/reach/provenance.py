"""Where a call's arguments came from: the user's words, an earlier result, or only the model."""

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice
from typing import Any, Literal, TypedDict

Mark = Literal["user", "result", "model"]

MAX_SOURCES = 200
# Each value costs a search of every source. Those past the limit count as the model's.
MAX_VALUES = 500

_WEAKEST_FIRST: list[Mark] = ["model", "result", "user"]
_DATE = re.compile(r"(?<!\w)(\d{4})[-/.年](\d{1,2})[-/.月](\d{1,2})(?!\d)[日号t]?", re.ASCII)
_THOUSANDS = re.compile(r"(?<![\w.,])\d{1,3}(?:,\d{3})++(?!\d)", re.ASCII)
# An identifier or a number is one token, so that 28 is not found in 128, 28.5 or DD-28.
_TOKEN = re.compile(r"-?[a-z0-9]+(?:[-_.@+][a-z0-9]+)*|\S")
_FRACTION = re.compile(r"-?[0-9]+\.[0-9]+")


class EarlierCall(TypedDict):
    arguments: Any
    data: Any


class Sources(TypedDict):
    """What the host application saw of the conversation. `calls` is oldest first."""

    user: list[str]
    calls: list[EarlierCall]


def marks(arguments: dict[str, Any], sources: Sources, intent: str = "") -> dict[str, Mark]:
    """A list or an object has the weakest mark of the values in it."""
    texts: list[tuple[Mark, str]] = [("user", _searchable([intent, *sources["user"]]))]
    for call in sources["calls"]:
        # The first to say a value is its source, so a model gains nothing by having a tool repeat its invention.
        texts += [
            ("model", _searchable(call["arguments"], keys=True)),
            ("result", _searchable(call["data"], keys=True)),
        ]
    found: dict[str, Mark] = {}
    allowance = MAX_VALUES
    for name, argument in arguments.items():
        values = list(islice(_values(argument), allowance + 1))
        if not values or len(values) > allowance:
            found[name] = "model"
            continue
        allowance -= len(values)
        found[name] = min((_mark(value, texts) for value in values), key=_WEAKEST_FIRST.index)
    return found


def _mark(value: Any, texts: list[tuple[Mark, str]]) -> Mark:
    wanted = _tokens(value)
    return next((mark for mark, text in texts if wanted.strip() and wanted in text), "model")


def _searchable(source: Any, *, keys: bool = False) -> str:
    return "\n".join(map(_tokens, _values(source, keys=keys)))


def _values(value: Any, *, keys: bool = False) -> Iterator[Any]:
    if isinstance(value, dict):
        value = [*(value if keys else ()), *value.values()]
    if isinstance(value, list):
        for item in value:
            yield from _values(item, keys=keys)
    else:
        yield value


def _tokens(value: Any) -> str:
    """Nothing for true, false and null, which every result is full of."""
    if value is None or isinstance(value, bool):
        return ""
    text = value if isinstance(value, str) else format(Decimal(str(value)), "f")
    text = unicodedata.normalize("NFKC", text).casefold()
    text = _DATE.sub(lambda found: f" {found[1]}-{found[2]:0>2}-{found[3]:0>2} ", text)
    text = _THOUSANDS.sub(lambda found: found[0].replace(",", ""), text)
    tokens = (each.rstrip("0").rstrip(".") if _FRACTION.fullmatch(each) else each for each in _TOKEN.findall(text))
    return f" {' '.join(tokens)} "
