from collections.abc import Iterable
from typing import Any

from audit.masking import HIDDEN, hide_fields_in_text


def masked(value: Any, fields: Iterable[str]) -> Any:
    """A copy with these fields hidden at any depth, in any letter case, and in JSON or XML inside a string too."""
    if not (names := {name.lower() for name in fields}):
        return value
    shortest = min(map(len, names))

    def mask(item: Any) -> Any:
        if isinstance(item, dict):
            return {key: HIDDEN if key.lower() in names else mask(each) for key, each in item.items()}
        if isinstance(item, list):
            return [mask(each) for each in item]
        if isinstance(item, str) and len(item) > shortest:
            lowered = item.lower()
            for name in names:
                if name in lowered:
                    return hide_fields_in_text(item, lambda label: label.lower() in names)
        return item

    return mask(value)
