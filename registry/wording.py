"""An owner's sentence with {placeholders}. Not str.format, which would let a template reach into Python objects."""

import re
from collections.abc import Mapping
from typing import Any

from reach import strict_json

MAX_VALUE_CHARS = 300
_PLACEHOLDER = re.compile(r"\{([^{}\s]+)\}")
_MISSING: Any = object()


def placeholders(template: str) -> list[str]:
    return _PLACEHOLDER.findall(template)


def fill(template: str, *sources: Any, missing: str | None = None) -> str | None:
    """Takes each value, by dotted path, from the first source that has it. None if one is absent with no stand-in."""
    values = {}
    for path in placeholders(template):
        found = next((value for source in sources if (value := _at(source, path)) is not _MISSING), _MISSING)
        if found is _MISSING and missing is None:
            return None
        text = missing if found is _MISSING else found if isinstance(found, str) else strict_json.dumps(found)
        values[path] = text if len(text or "") <= MAX_VALUE_CHARS else f"{(text or '')[:MAX_VALUE_CHARS]}…"
    return _PLACEHOLDER.sub(lambda found: values[found[1]] or "", template)


def _at(value: Any, path: str) -> Any:
    for step in path.split("."):
        if isinstance(value, Mapping) and step in value:
            value = value[step]
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return _MISSING
    return value
