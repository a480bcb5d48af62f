"""CSV that a spreadsheet shows as it was written."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

from django.utils import timezone

# Without it, Excel reads UTF-8 in the system's own code page.
_BYTE_ORDER_MARK = "\ufeff"
# What a spreadsheet would run as a formula; and digits that it would round, or strip of their zeros.
_NOT_LEFT_ALONE = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]|(0\d+|\d{12,}|\d+[eE]\d+)\Z")


def as_csv(columns: list[str], lots: Iterable[Iterable[Iterable[Any]]]) -> Iterator[str]:
    yield _BYTE_ORDER_MARK + _lines([columns])
    yield from map(_lines, lots)


def _lines(rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, datetime):
        return timezone.localtime(value).isoformat(" ", "milliseconds")
    return f"'{value}" if isinstance(value, str) and _NOT_LEFT_ALONE.match(value) else value
