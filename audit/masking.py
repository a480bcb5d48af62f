"""Takes personal data out of payloads before they are recorded."""

import json
import re
from collections.abc import Callable, Collection, Iterator
from functools import lru_cache
from typing import Any

from reach import strict_json

HIDDEN = "***"
MAX_CHARS = 16_000
MIN_REPEATED_CHARS = 4
MAX_REPEATED_VALUES = 100

_CREDENTIAL_NAME = re.compile(
    r"(^|[_\-.])(pass(word|wd|phrase)|pwd|secret|(api|access|private|secret)[_-]?key"
    r"|(access|api|refresh|auth|id|session)[_-]?token|authorization|cookie|cvv)$|^token$|密码"
)
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_EMAIL = re.compile(r"(?<![A-Za-z0-9._%+-])([A-Za-z0-9._%+-])[A-Za-z0-9._%+-]*+(@[A-Za-z0-9-]+\.[A-Za-z0-9.-]+)")
_OUR_KEY = re.compile(r"reach_[a-z]+_[A-Za-z0-9]{32,}")
# Digits that touch a letter, as in DD13812345678, are part of an order number and stay.
# The end of an escape, in text that holds JSON, is no such letter.
_NUMBER = re.compile(
    r"(?=[\d+(])(?:(?<![0-9A-Za-z_])|(?<=\\[nrt])|(?<=\\u[0-9A-Fa-f]{4}))(?<![A-Z0-9][A-Z0-9]-)(?<!\d\.)(?:"
    r"(?P<mobile>(?:(?:\+|00)?86[ -]?)?1[3-9]\d[ -]?\d{4}[ -]?\d{4})"
    r"|(?P<international>\+[1-9](?:[ ().-]{0,2}\d){7,14})"
    r"|(?P<identity>[1-9]\d{5}(?:18|19|20)\d\d[01]\d[0-3]\d{4}[\dXx])"
    r"|(?P<card>[2-6]\d{12,18}|[2-6]\d{3}(?:[ -]\d{4}){3}(?:[ -]\d{3}(?!\d))?|3\d{3}[ -]\d{6}[ -]\d{4,5})"
    r"|(?P<landline>0[1-9]\d{1,2}[ -]\d{7,8}|\(0[1-9]\d{1,2}\) ?\d{7,8}"
    r"|(?:\([2-9]\d\d\) ?|[2-9]\d\d[.-])\d{3}[.-]\d{4})"
    r")(?![0-9A-Za-z_])",
    re.ASCII,
)
_FIELD_LABEL = re.compile(r"""(?<![\w/-])(?P<name>[\w-]{1,60}+)(?:\\?["'])? {0,9}+[:=>：]\s{0,9}+""")
# A quoted string, cut off or not; the start of a list or object; a number in groups; or the word.
_FIELD_VALUE = re.compile(
    r"""(?P<quote>\\?["'])(?:(?!(?P=quote))(?:\\.|.))*+(?P=quote)?"""
    r"""|(?P<bracket>[\[{])|(?:[\d+()-]++ (?=[\d(]))*+(?:Bearer |Basic )?[^\s,;&<}\]"'，。]+"""
)
_BRACKET = re.compile(r"""\\.|"(?:\\.|[^"\\])*+"|(?P<opens>[\[{])|(?P<closes>[\]}])""")
_TAG = re.compile(r"<(?P<closes>\\?/)?(?P<tag>(?:[\w.-]{1,60}+:)?(?P<name>[\w.-]{1,60}+))(?:\s[^<>]*?)?(?P<empty>/)?>")
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_IDENTITY_WEIGHTS = (7, 9, 10, 5, 8, 4, 2, 1, 6, 3, 7, 9, 10, 5, 8, 4, 2)


def text(value: str, max_chars: int = MAX_CHARS, sensitive: Collection[str] = ()) -> str:
    """Masked, bounded and fit for any database."""
    # The margin keeps the cut from leaving half of a number that the masks would no longer know.
    return storable(_mask_text(value[: max_chars * 2 + 300], sensitive), max_chars)


def payload(
    value: Any, sensitive: Collection[str] = (), max_chars: int = MAX_CHARS, known: Collection[str] = ()
) -> str:
    """A JSON value as masked text.

    `sensitive` names fields, at any depth or by dotted path, that are hidden whole. `known` values are hidden anywhere.
    """
    return storable(strict_json.dumps(_Masker(sensitive, max_chars, known).mask(value, "")), max_chars)


def without(value: str, known: Collection[str]) -> str:
    """Comes before other masks and cuts: what they leave of a known value could no longer be found."""
    for each in known:
        for form in {each, strict_json.dumps(each)[1:-1], json.dumps(each)[1:-1]}:
            value = value.replace(form, HIDDEN)
    return value


def values_of(value: Any, sensitive: Collection[str]) -> list[str]:
    """The values under sensitive fields, longest first. Very short ones, found in any text, are left out."""
    found = {text for text in _leaves(value, sensitive, "", hidden=False) if len(text) >= MIN_REPEATED_CHARS}
    return sorted(found, key=len, reverse=True)[:MAX_REPEATED_VALUES]


def hide_fields_in_text(value: str, is_hidden: Callable[[str], bool]) -> str:
    """Hides the values of named fields in text that holds JSON, XML, a query or a log line."""
    if not any(sign in value for sign in ":=>："):
        return value
    if "</" in value or "<\\/" in value or "/>" in value:
        value = _hide_elements(value, is_hidden)
    pieces: list[str] = []
    done = 0
    for label in _FIELD_LABEL.finditer(value):
        if label.start() >= done and is_hidden(label["name"]) and (held := _FIELD_VALUE.match(value, label.end())):
            pieces += value[done : label.end()], f"{held['quote'] or ''}{HIDDEN}{held['quote'] or ''}"
            done = _end_of_brackets(value, held.start()) if held["bracket"] else held.end()
    return "".join(pieces) + value[done:]


def _hide_elements(value: str, is_hidden: Callable[[str], bool]) -> str:
    """With their attributes and all that is inside. One that is never closed takes the rest of the text."""
    pieces: list[str] = []
    done, depth, hiding = 0, 0, ""
    for tag in _TAG.finditer(value):
        if not depth and not tag["closes"] and is_hidden(tag["name"]):
            hiding = tag["tag"]
            pieces += value[done : tag.start()], f"<{hiding}>{HIDDEN}</{hiding}>"
        elif not depth or tag["tag"] != hiding:
            continue
        depth += -1 if tag["closes"] else 0 if tag["empty"] else 1
        done = tag.end()
    return "".join(pieces) + ("" if depth else value[done:])


def _end_of_brackets(value: str, start: int) -> int:
    depth = 0
    for token in _BRACKET.finditer(value, start):
        depth += bool(token["opens"]) - bool(token["closes"])
        if not depth:
            return token.end()
    return len(value)


def storable(value: str, max_chars: int) -> str:
    """Escapes what PostgreSQL or UTF-8 refuses, and marks a cut with an ellipsis."""
    clean = _UNSTORABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", value[: max_chars + 1])
    return clean if len(clean) <= max_chars else clean[: max_chars - 1] + "…"


class _Masker:
    """Stops where the text would be cut anyway, so a huge value costs no more than a small one."""

    def __init__(self, sensitive: Collection[str], max_chars: int, known: Collection[str]) -> None:
        self.sensitive, self.room, self.known = sensitive, max_chars, known

    def mask(self, value: Any, path: str) -> Any:
        self.room -= 1
        if isinstance(value, dict):
            return dict(self._member(name, item, path) for name, item in value.items() if self.room >= 0)
        if isinstance(value, list):
            return [self.mask(item, path) for item in value[: self.room + 1] if self.room >= 0]
        if self.known and type(value) in (str, int, float) and (shown := without(str(value), self.known)) != str(value):
            value = shown
        if isinstance(value, str):
            masked = _mask_text(value[: max(self.room, 0) * 2 + 300], self.sensitive)
            self.room -= len(masked)
            return masked
        if type(value) is int and value > 10**10 and (masked := _mask_text(str(value))) != str(value):
            return masked
        return value

    def _member(self, name: str, value: Any, path: str) -> tuple[str, Any]:
        hidden = name in self.sensitive or path + name in self.sensitive or _names_a_credential(name[-60:])
        return self.mask(name, path), HIDDEN if hidden else self.mask(value, f"{path}{name}.")


def _leaves(value: Any, sensitive: Collection[str], path: str, *, hidden: bool) -> Iterator[str]:
    if isinstance(value, dict):
        for name, item in value.items():
            is_hidden = hidden or name in sensitive or path + name in sensitive
            yield from _leaves(item, sensitive, f"{path}{name}.", hidden=is_hidden)
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, sensitive, path, hidden=hidden)
    elif hidden and value is not None and not isinstance(value, bool):
        yield str(value)


@lru_cache(maxsize=4096)
def _names_a_credential(name: str) -> bool:
    return bool(_CREDENTIAL_NAME.search(_CAMEL_HUMP.sub("_", name).lower()))


def _mask_text(value: str, sensitive: Collection[str] = ()) -> str:
    value = hide_fields_in_text(value, lambda name: name in sensitive or _names_a_credential(name))
    if "@" in value:
        value = _EMAIL.sub(rf"\1{HIDDEN}\2", value)
    if "reach_" in value:
        value = _OUR_KEY.sub(HIDDEN, value)
    return _NUMBER.sub(_mask_number, value) if len(value) >= 9 else value


def _mask_number(found: re.Match[str]) -> str:
    number = found[0]
    digits = re.sub(r"[^\dXx]", "", number)
    if found.lastgroup in ("identity", "card") and not (_is_identity_number(digits) or _is_card_number(digits)):
        # Three digits after a card number may be its security code, and not its end.
        with_code = len(digits) == 19 and not number.isdigit() and _is_card_number(digits[:16])
        return f"{number[:3]}{HIDDEN}{digits[12:16]} {HIDDEN}" if with_code else number
    return f"{number[:3]}{HIDDEN}{digits[-4:]}"


def _is_identity_number(digits: str) -> bool:
    """GB 11643, the Chinese resident identity number."""
    if len(digits) != 18:
        return False
    total = sum(int(digit) * weight for digit, weight in zip(digits, _IDENTITY_WEIGHTS, strict=False))
    return "10X98765432"[total % 11] == digits[17].upper()


def _is_card_number(digits: str) -> bool:
    """Luhn."""
    if not digits.isdigit() or digits[0] not in "23456":
        return False
    return sum(sum(divmod(int(digit) * (1 + place % 2), 10)) for place, digit in enumerate(reversed(digits))) % 10 == 0
