"""A schema inferred from one sample value."""

import math
import re
from collections.abc import Callable
from typing import Any

from audit import masking
from reach import strict_json
from reach.arguments.formats import FORMATS
from registry.importers import credentials
from registry.importers.arguments import Document
from registry.importers.names import words

MAX_EXAMPLE_CHARS = 100
MAX_LEVELS = 10
MAX_ITEMS_READ = 20
# Postman's {{name}}, and the shell's $NAME and ${NAME}.
VARIABLE = re.compile(r"\{\{\s*\$?([\w.-]{1,64})\s*\}\}|\$\{(\w{1,64})\}|\$([A-Z][A-Z0-9_]{0,63})\b")

_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array", dict: "object"}
# Digits that name something: the next one may start with 0, or hold a letter.
_LABELS = {"id", "ids", "no", "number", "code", "phone", "mobile", "tel", "zip", "sku", "sn", "version"}
_LABELS |= {"q", "query", "search", "keyword", "name"}
_MEASURES = {"amount", "price", "total", "fee", "cost", "money", "rate", "weight", "balance", "discount"}


def typed(name: str, text: str) -> Any:
    """What a value in a URL or a form, where all is text, most likely stands for."""
    if text in ("true", "false"):
        return text == "true"
    is_number = re.fullmatch(r"-?(0|[1-9][0-9]{0,9})(\.[0-9]{1,9})?", text)
    return strict_json.loads(text) if is_number and _LABELS.isdisjoint(words(name)[-1:]) else text


class Inferrer:
    def __init__(self, holds_secret: Callable[[str], bool]) -> None:
        self._holds_secret = holds_secret
        self.credential_names: list[str] = []

    def schema(self, name: str, values: list[Any], *, hidden: bool = False, level: int = 1) -> Document:
        """One that all the values fit. It gives no example that may be a credential or personal data."""
        if credentials.is_name(name):
            hidden = True
            self.credential_names.append(name)
        present = [each for each in values if each is not None][:MAX_ITEMS_READ]
        kinds = {_TYPES[type(each)] for each in present}
        if "number" in kinds or ("integer" in kinds and _MEASURES.intersection(words(name)[-1:])):
            kinds = kinds - {"integer"} | {"number"}
        if len(kinds) != 1:
            return {}
        kind = kinds.pop()
        found: Document = {"type": [kind, "null"] if None in values else kind}
        if kind not in ("array", "object"):
            return found | self._facets(present, hidden)
        if level >= MAX_LEVELS:
            return found
        if kind == "array":
            items = self.schema(name, [item for each in present for item in each], hidden=hidden, level=level + 1)
            return found | {"items": items} if items else found
        keys = [key for key in dict.fromkeys(key for each in present for key in each) if not self.is_secret(key)]
        inner = {key: [each[key] for each in present if key in each] for key in keys}
        properties = {key: self.schema(key, each, hidden=hidden, level=level + 1) for key, each in inner.items()}
        return found | {"properties": properties} if properties and not hidden else found

    def is_secret(self, text: str) -> bool:
        return self._holds_secret(text) or credentials.may_be_one(text)

    def _facets(self, values: list[Any], hidden: bool) -> Document:
        found: Document = {}
        for form in ("date", "date-time", "uuid", "email"):
            if all(isinstance(each, str) and len(each) < 300 and FORMATS.conforms(each, form) for each in values):
                found["format"] = form
        text = str(values[0])
        is_fit = 0 < len(text) <= MAX_EXAMPLE_CHARS and text.isprintable() and not VARIABLE.search(text)
        if isinstance(values[0], float) and not math.isfinite(values[0]):
            is_fit = False
        if is_fit and not hidden and not self.is_secret(text) and masking.text(text) == text:
            found["examples"] = values[:1]
        return found
