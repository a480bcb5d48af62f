"""Python's values as JSON, without loss."""

import base64
import dataclasses
import datetime
import math
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from enum import Enum
from typing import Any


def plain(value: Any, other: Callable[[Any], Any] = str) -> Any:
    """`other` stands in for a value of a type that is not known here."""
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, Enum):
        return plain(value.value, other)
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, str | int):
        return value
    if isinstance(value, Decimal):
        # As text: most readers of JSON would round a number to 17 digits.
        return format(value, "f") if value.is_finite() else None
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, datetime.timedelta):
        seconds = Decimal(abs(value) // value.resolution).scaleb(-6).normalize()
        return f"{'-' if value.days < 0 else ''}PT{seconds:f}S"
    if isinstance(value, bytes | bytearray | memoryview):
        return base64.b64encode(value).decode()
    return _compound(value, other)


def _compound(value: Any, other: Callable[[Any], Any]) -> Any:
    if isinstance(value, Mapping):
        return {str(plain(key, other)): plain(item, other) for key, item in value.items()}
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: plain(getattr(value, field.name), other) for field in dataclasses.fields(value)}
    if hasattr(value, "model_dump"):
        return plain(value.model_dump(by_alias=True), other)
    if isinstance(value, list | tuple | set | frozenset) or (isinstance(value, Iterable) and iter(value) is value):
        return [plain(item, other) for item in value]
    return other(value)
