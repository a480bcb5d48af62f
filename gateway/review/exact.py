"""Values as HTML in which nothing can hide: what a person cannot see, or what reorders text, becomes a mark."""

import itertools
import json
import re
from html import escape
from typing import Any

import regex
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from registry import wording

# Controls, unassigned and private characters, whatever a font may skip, every blank but the space, and three
# symbols that are drawn as nothing.
_UNSEEN = r"[[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800\ufffc\U0001d159]--[ \n]]"
_HIDDEN = regex.compile(_UNSEEN, regex.V1)
_RUN = regex.compile(f"({_UNSEEN}+)", regex.V1)
_PLACEHOLDER = re.compile(r"(\{[^{}\s]+\})")
_EVERYDAY = str.maketrans("", "", "\t\r")


def text(value: str) -> SafeString:
    """For prose and laid-out JSON, where a line break or a space is no news."""
    parts = _RUN.split(value)
    return mark_safe("".join(_marks(part) if index % 2 else escape(part) for index, part in enumerate(parts)))


def value(given: Any) -> SafeString:
    if not isinstance(given, str):
        return text(json.dumps(given, ensure_ascii=False, indent=2))
    before = len(given) - len(given.lstrip(" "))
    inner = given.strip(" ")
    lines = text(inner).replace("\n", '<mark class="blank">↵</mark>\n')
    return mark_safe(_spaces(before) + lines + _spaces(len(given) - before - len(inner)))


def hides_something(given: Any) -> bool:
    if isinstance(given, dict):
        return any(map(hides_something, [*given, *given.values()]))
    if isinstance(given, list):
        return any(map(hides_something, given))
    return isinstance(given, str) and bool(_HIDDEN.search(given.translate(_EVERYDAY)))


def sentence(template: str, arguments: dict[str, Any]) -> SafeString:
    """An owner's sentence with its values set apart, so that a model's words cannot pass for the owner's."""
    pieces = [
        format_html('<bdi class="given">{}</bdi>', value(wording.fill(part, arguments, missing="…")))
        if index % 2
        else text(part)
        for index, part in enumerate(_PLACEHOLDER.split(template))
    ]
    return mark_safe("".join(pieces))


def _marks(run: str) -> str:
    counts = ((character, len(list(same))) for character, same in itertools.groupby(run))
    names = (f"U+{ord(character):04X}" + (f"×{count}" if count > 1 else "") for character, count in counts)
    return f"<mark>{' '.join(names)}</mark>"


def _spaces(count: int) -> str:
    return f'<mark class="blank">{"·" * count}</mark>' if count else ""
