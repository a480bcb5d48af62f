import json
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from audit.masking import HIDDEN, hide_fields_in_text
from reach import strict_json

_EVERY_ITEM = re.compile(r"\[\*?\]")
_NESTED = (dict, list)


def masked(value: Any, fields: Iterable[str]) -> Any:
    """A copy with these fields hidden at any depth, in any letter case, and in JSON or XML inside a string too."""
    names = {name.lower() for name in fields}
    return _Mask(names).over(value, "") if names else value


class _Mask:
    def __init__(self, names: set[str]) -> None:
        self.names = names
        # An owner may well write customer.phone or orders[*].phone, and must not be left with no mask.
        self.paths = tuple(f".{_EVERY_ITEM.sub('', name).lstrip('$.')}" for name in names if "." in name)
        self.labels = names | {path.rpartition(".")[2] for path in self.paths}
        # An escape may spell any name.
        self.mention = re.compile("|".join(map(re.escape, [*self.labels, "\\u"])))

    def over(self, item: Any, path: str) -> Any:
        if isinstance(item, dict):
            if self.paths:
                return {key: self._at(f"{path}.{key.lower()}", key, each) for key, each in item.items()}
            # Most of a large reply is numbers and single words, which hold no field and are not worth a call.
            copy = item.copy()
            for key, each in item.items():
                if key.lower() in self.names:
                    copy[key] = HIDDEN
                elif isinstance(each, _NESTED) or (isinstance(each, str) and not each.isalnum()):
                    copy[key] = self.over(each, "")
            return copy
        if isinstance(item, list):
            return [self.over(each, path) for each in item]
        return self._text(item, path) if isinstance(item, str) and self.mention.search(item.lower()) else item

    def _at(self, path: str, key: str, item: Any) -> Any:
        return HIDDEN if key.lower() in self.names or path.endswith(self.paths) else self.over(item, path)

    def _text(self, text: str, path: str) -> str:
        if text.lstrip().startswith(("{", "[", '"')):
            with suppress(ValueError, RecursionError):
                inner = json.loads(text)
                shown = self.over(inner, path)
                return text if shown == inner else strict_json.dumps(shown)
        return hide_fields_in_text(text, lambda label: label.lower() in self.labels)
