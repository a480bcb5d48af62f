"""Reads YAML or JSON into plain JSON values, and writes YAML that reads back the same."""

import math
import re
from dataclasses import dataclass, field
from typing import Any

import yaml
from django.conf import settings
from django.utils.translation import gettext as _

from reach import strict_json
from registry.errors import Invalid, invalid

# Aliases may add this many values to those the file spells out. Long text counts as several.
MAX_ALIASED_VALUES = 1_000_000
CHARS_PER_VALUE = 50

_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,99}|(?=\.[0-9]))(\.[0-9]*)?([eE][-+]?[0-9]{1,3})?\Z")
_STARTS_AS_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')


def read_document(content: bytes) -> Any:
    """Raises Invalid. Dates, `on`, `NO`, +86 and 0123 stay text, and so does every key."""
    if len(content) > settings.REACH_MAX_IMPORT_BYTES:
        raise invalid("", _("The file is larger than the limit of %d bytes.") % settings.REACH_MAX_IMPORT_BYTES)
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise invalid("", _("The file is not UTF-8 text. Save it as UTF-8.")) from None
    try:
        if _STARTS_AS_JSON.match(text):
            return strict_json.loads(text, settings.REACH_MAX_JSON_DEPTH)
        return _YamlReader().read(text)
    except strict_json.BadJSON as error:
        raise invalid("", _("The file is not valid JSON: %s.") % error) from None
    except yaml.MarkedYAMLError as error:
        raise _at(error.problem_mark, _yaml_mistake(error, text)) from None
    except yaml.YAMLError:
        raise invalid("", _("The file holds control characters. Save it as UTF-8 text.")) from None


def write_document(value: Any) -> str:
    return yaml.dump(value, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=120)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.Node:
        # Outside double quotes, YAML takes these three for line ends.
        style = '"' if re.search("[\x85\u2028\u2029]", text) else "|" if "\n" in text else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)
# So that text such as 1e3, which PyYAML does not take for a number but we do, is quoted.
_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", _NUMBER, list("-0123456789."))


@dataclass
class _Open:
    value: Any
    anchor: str | None
    key: str | None = None
    merging: bool = False
    size: int = 1
    depth: int = 1
    merged: dict[str, Any] = field(default_factory=dict)


class _YamlReader:
    """Builds from parser events, so that nesting and aliases are bounded before they cost anything."""

    def __init__(self) -> None:
        self.open = [_Open([], None)]
        self.anchors: dict[str, tuple[Any, int, int]] = {}
        self.aliased = 0

    def read(self, text: str) -> Any:
        for event in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            self._take(event)
        documents = [each for each in self.open[0].value if each is not None]
        if len(documents) > 1:
            raise invalid("", _("The file holds several YAML documents. Join them into one."))
        return documents[0] if documents else None

    def _take(self, event: Any) -> None:
        if getattr(event, "tag", None) not in (None, "!", "tag:yaml.org,2002:str"):
            raise _at(event.start_mark, _("YAML tags are not supported. Put text that starts with ! in quotes."))
        if isinstance(event, yaml.ScalarEvent):
            is_key = isinstance(self.open[-1].value, dict) and self.open[-1].key is None
            as_text = is_key or event.style or event.tag
            size = 1 + len(event.value) // CHARS_PER_VALUE
            self._add(event, event.value if as_text else _plain(event.value), event.anchor, size, 0)
        elif isinstance(event, yaml.CollectionStartEvent):
            self._within_depth(event, 1)
            self.open.append(_Open({} if isinstance(event, yaml.MappingStartEvent) else [], event.anchor))
        elif isinstance(event, yaml.CollectionEndEvent):
            done = self.open.pop()
            self._add(
                event, done.merged | done.value if done.merged else done.value, done.anchor, done.size, done.depth
            )
        elif isinstance(event, yaml.AliasEvent):
            self._alias(event)

    def _alias(self, event: Any) -> None:
        if event.anchor not in self.anchors:
            raise _at(event.start_mark, _("The alias *%s refers to nothing that ends before it.") % event.anchor)
        value, size, depth = self.anchors[event.anchor]
        self.aliased += size
        if self.aliased > MAX_ALIASED_VALUES:
            raise _at(event.start_mark, _("Aliases repeat more than %d values.") % MAX_ALIASED_VALUES)
        self._within_depth(event, depth)
        self._add(event, value, None, size, depth)

    def _within_depth(self, event: Any, added: int) -> None:
        if len(self.open) - 1 + added > settings.REACH_MAX_JSON_DEPTH:
            raise _at(event.start_mark, _("This is nested more than %d levels deep.") % settings.REACH_MAX_JSON_DEPTH)

    def _add(self, event: Any, value: Any, anchor: str | None, size: int, depth: int) -> None:
        if anchor:
            self.anchors[anchor] = value, size, depth
        parent = self.open[-1]
        parent.size, parent.depth = parent.size + size, max(parent.depth, depth + 1)
        if isinstance(parent.value, list):
            parent.value.append(value)
        elif parent.key is None:
            if not isinstance(value, str):
                raise _at(event.start_mark, _("A key must be text. Put text that starts with { or [ in quotes."))
            if value in parent.value:
                raise _at(event.start_mark, _("The key “%s” appears twice.") % value)
            parent.key, parent.merging = value, value == "<<" and not getattr(event, "style", None)
        else:
            sources = value if isinstance(value, list) else [value]
            if parent.merging and all(isinstance(each, dict) for each in sources):
                parent.merged |= {key: item for each in reversed(sources) for key, item in each.items()}
            else:
                parent.value[parent.key] = value
            parent.key = None


def _plain(text: str) -> Any:
    if (number := _NUMBER.match(text)) and math.isfinite(float(text)):
        return float(text) if number[1] or number[2] else int(text)
    return _WORDS.get(text, text)


def _yaml_mistake(error: yaml.MarkedYAMLError, text: str) -> str:
    """The parser names what it expected. The cause is often a character that cannot be seen, there or just before."""
    line = error.problem_mark.line if error.problem_mark else 0
    lines = text.splitlines()
    nearby = "\n".join(lines[max(line - 1, 0) : line + 1] + lines[:1])
    hints = {
        r"^```": _("Remove the ``` lines around it."),
        r"^ *(//|/\*)": _("Remove the comments: JSON has none, and YAML's start with #."),
        r"^ *\t": _("Indent with spaces, not tabs."),
        r"(^|:) *[\xa0\u3000]": _("Replace the non-breaking or full-width spaces with ordinary ones."),
        r"^[ -]*\w+：": _("Replace the full-width colon with : and a space."),
        r"[{,] *\w+: +[^\s\"'{,]+\{": _("Put text that holds { in quotes."),
    }
    found = [hint for pattern, hint in hints.items() if re.search(pattern, nearby[:2000], re.MULTILINE)]
    return " ".join([_("This is not valid YAML: %s.") % error.problem, *found])


def _at(mark: Any, message: str) -> Invalid:
    return invalid(_("line %d") % (mark.line + 1), message)
