"""Other spellings of one value. Each function gives NOTHING where converting would lose or guess something."""

import math
import re
from datetime import date
from decimal import Decimal
from typing import Any

from reach import strict_json
from reach.model_output import Unreadable, read_value

NOTHING: Any = object()

_FULL_WIDTH = str.maketrans("０１２３４５６７８９．－＋", "0123456789.-+")
# No leading zeros: "00420" is a code, and the number 420 is another value.
_NUMBER = re.compile(r"[+-]?(0|[1-9]\d{0,99})(\.\d{1,100})?([eE][+-]?\d{1,2})?", re.ASCII)
_DAY = r"(\d{4})(?:([-/.])(\d\d?)\2(\d\d?)| ?年 ?(\d\d?) ?月 ?(\d\d?) ?[日号]?)"
_DATE = re.compile(_DAY, re.ASCII)
_MOMENT = re.compile(_DAY + r"[T ](\d\d?):(\d\d)(:\d\d(?:\.\d+)?)? ?(?:(Z|UTC)|([+-]\d\d):?(\d\d))", re.ASCII)
COMMA = re.compile("[,，]")
# A float holds this many decimal digits for certain; with more, parsing may have changed it already.
_EXACT_DIGITS = 15


def kind_of(value: Any) -> str:
    if isinstance(value, float):
        return "integer" if value.is_integer() else "number"
    return {bool: "boolean", int: "integer", str: "string", list: "array", dict: "object"}.get(type(value), "null")


def has_type(value: Any, types: list[str]) -> bool:
    kind = kind_of(value)
    return kind in types or (kind == "integer" and "number" in types)


def to_integer(value: Any) -> Any:
    number = _decimal(value)
    return int(number) if number is not None and number == int(number) else NOTHING


def to_number(value: Any) -> Any:
    if (number := _decimal(value)) is None:
        return NOTHING
    if number == int(number):
        return int(number)
    return float(number) if Decimal(repr(float(number))) == number else NOTHING


def to_boolean(value: Any) -> Any:
    return {"true": True, "false": False}.get(value.strip().lower(), NOTHING) if isinstance(value, str) else NOTHING


def to_null(value: Any) -> Any:
    return None if isinstance(value, str) and value.strip() in ("null", "None") else NOTHING


def to_string(value: Any) -> Any:
    if type(value) is int:
        return str(value)
    exact = isinstance(value, float) and math.isfinite(value) and "e" not in repr(value)
    return repr(value) if exact and len(Decimal(repr(value)).as_tuple().digits) <= _EXACT_DIGITS else NOTHING


def to_object(value: Any) -> Any:
    return parsed if isinstance(parsed := _parsed(value), dict) else NOTHING


def to_array(value: Any, *, split: bool) -> Any:
    """`split` says that a comma cannot be part of an item, or that being wrong about it is harmless."""
    if not isinstance(value, str):
        return NOTHING if value is None else [value]
    if value.lstrip().startswith(("[", "{")):
        parsed = _parsed(value)
        return [parsed] if isinstance(parsed, dict) else parsed
    items = [item.strip() for item in COMMA.split(value)]
    # "None" more likely means no list than a list of that word.
    if not all(items) or to_null(value) is None:
        return NOTHING
    if len(items) == 1:
        return [value]
    return items if split else NOTHING


def to_choice(value: Any, choices: list[Any]) -> Any:
    """The one allowed value that differs from this only in case, surrounding space or quotes."""
    if isinstance(value, dict | list) or value is None:
        return NOTHING
    wanted = _spelling(value)
    close = [choice for choice in choices if not isinstance(choice, dict | list) and _spelling(choice) == wanted]
    exact = [choice for choice in close if isinstance(value, str) and choice == value.strip()]
    return found[0] if len(found := exact or close) == 1 else NOTHING


def to_date(value: str) -> Any:
    match = _DATE.fullmatch(value.strip().translate(_FULL_WIDTH))
    return _day(match) if match else NOTHING


def to_date_time(value: str) -> Any:
    """Only with its offset: a time zone is never guessed."""
    match = _MOMENT.fullmatch(value.strip())
    if not match or (day := _day(match)) is NOTHING:
        return NOTHING
    hour, minute, second, utc, offset_hours, offset_minutes = match.groups()[6:]
    return f"{day}T{hour:0>2}:{minute}{second or ':00'}{'Z' if utc else f'{offset_hours}:{offset_minutes}'}"


def _day(match: re.Match[str]) -> Any:
    try:
        return date(int(match[1]), int(match[3] or match[5]), int(match[4] or match[6])).isoformat()
    except ValueError:
        return NOTHING


def _decimal(value: Any) -> Decimal | None:
    text = value.strip().translate(_FULL_WIDTH) if isinstance(value, str) else ""
    return Decimal(text) if _NUMBER.fullmatch(text) else None


def _parsed(value: Any) -> Any:
    try:
        return read_value(value) if isinstance(value, str) else NOTHING
    except Unreadable:
        return NOTHING


def _spelling(value: Any) -> str:
    return value.strip().casefold() if isinstance(value, str) else strict_json.canonical(value)
