"""One argument as it is written into a URL, a header or a form."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from reach import strict_json
from registry.definitions.endpoints import UNIX_FORMATS, Binding

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# fromisoformat alone would also take 20250103 and 2025-W01.
_ISO_START = re.compile(r"\d{4}-\d\d-\d\d($|[Tt ])", re.ASCII)


class Unsendable(ValueError):
    pass


def adapted(value: Any, binding: Binding) -> Any:
    """In the upstream's date format. A date or time with no offset is taken to be in the binding's time zone."""
    if not binding.format or value is None:
        return value
    if isinstance(value, list):
        return [adapted(item, binding) for item in value]
    zone = ZoneInfo(binding.timezone)
    try:
        moment = datetime.fromisoformat(value.upper() if isinstance(value, str) and _ISO_START.match(value) else "")
        moment = moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)
    except (ValueError, OverflowError):
        raise Unsendable("Must be an ISO date or time, such as 2025-01-31 or 2025-01-31T09:30:00+08:00.") from None
    if binding.format in UNIX_FORMATS:
        return (moment - _EPOCH) // timedelta(milliseconds=1 if binding.format == "unix_ms" else 1000)
    return moment.strftime(binding.format)


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return str(int(value)) if isinstance(value, float) and value.is_integer() else strict_json.dumps(value)


def joined(value: Any) -> str:
    if not isinstance(value, dict | list):
        return as_text(value)
    items = [
        as_text(item)
        for item in ([part for pair in value.items() for part in pair] if isinstance(value, dict) else value)
    ]
    if any("," in item for item in items):
        raise Unsendable("Its items are sent joined by commas, so none may hold a comma.")
    return ",".join(items)


def as_pairs(name: str, value: Any, *, explode: bool = True) -> list[tuple[str, str]]:
    """Null is left out, a list repeats its name, and an object's fields are sent as name[field]."""
    if value is None or value == []:
        return []
    if not explode:
        return [(name, joined(value))]
    if isinstance(value, dict):
        return [pair for key, item in value.items() for pair in as_pairs(f"{name}[{key}]", item)]
    if isinstance(value, list):
        named = [
            (f"{name}[{index}]" if isinstance(item, dict | list) else name, item) for index, item in enumerate(value)
        ]
        return [pair for key, item in named for pair in as_pairs(key, item)]
    return [(name, as_text(value))]
