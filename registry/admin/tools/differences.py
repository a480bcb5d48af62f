"""Two definitions compared setting by setting, in the editor's words."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext as _

from reach import strict_json
from registry.admin.tools.fields import Choice, Setting
from registry.admin.tools.parameter_row import BoundParameterRow
from registry.admin.tools.patching import Document, PatchForm
from registry.admin.tools.sections import GUARDS, Basics
from registry.admin.tools.targets import TARGETS

# Comparing word by word takes time that grows with the square of this.
MAX_COMPARED_WORDS = 400
_ABSENT: Any = object()
_WORD = re.compile(r"[A-Za-z0-9_]+|.", re.DOTALL)

Path = tuple[str, ...]
# Stretches of text, each with whether it differs.
Marked = list[tuple[str, bool]]


@dataclass(frozen=True)
class Difference:
    label: str
    before: Marked
    after: Marked


def differences(before: Document, after: Document) -> list[Difference]:
    old, new = dict(_leaves(_by_parameter(before))), dict(_leaves(_by_parameter(after)))
    found = []
    for path in new | old:
        if strict_json.dumps([old.get(path), path in old]) != strict_json.dumps([new.get(path), path in new]):
            label, field = _named(path)
            found.append(Difference(label, *_marked(*(_text(each.get(path, _ABSENT), field) for each in (old, new)))))
    return found


def _by_parameter(document: Document) -> Document:
    """With all that is said of a parameter in one place, as a row has it."""
    schema, endpoint = dict(document.get("parameters", {})), dict(document.get("endpoint", {}))
    schema.pop("type", None)
    parts = {
        "schema": schema.pop("properties", {}),
        "required": dict.fromkeys(schema.pop("required", ()), True),
        "bind": endpoint.pop("bind", {}),
        "inject": document.get("inject", {}),
    }
    rows: Document = {}
    for part, values in parts.items():
        for name, value in values.items():
            rows.setdefault(name, {})[part] = value
    first = {key: document[key] for key in ("name", "description") if key in document}
    rest = {key: value for key, value in document.items() if key not in ("endpoint", "parameters", "inject")}
    return first | {"endpoint": endpoint, "parameter": rows, "parameters": schema} | rest


def _leaves(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    # Below the top, an empty object says something: a parameter of any type, or that others are allowed.
    if isinstance(value, dict) and (value or len(path) < 2):
        for key, item in value.items():
            yield from _leaves(item, (*path, key))
    elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
        for number, item in enumerate(value, 1):
            yield from _leaves(item, (*path, str(number)))
    else:
        yield path, value


def _named(path: Path) -> tuple[str, Setting | None]:
    if path[0] == "parameter":
        return _labelled(_("Parameter %s") % path[1], [BoundParameterRow], path[2:])
    for section in GUARDS:
        rows = tuple(section.rows_key.split("."))
        if section.row and path[: len(rows)] == rows:
            return _labelled(f"{section.title} {path[len(rows)]}", [section.row], path[len(rows) + 1 :])
    return _labelled("", [Basics, *TARGETS.values(), *GUARDS], path)


def _labelled(start: str, among: list[type[PatchForm]], path: Path) -> tuple[str, Setting | None]:
    for field in (field for form in among for field in form.base_fields.values() if isinstance(field, Setting)):
        if path[: len(key := field.key.split("."))] == tuple(key):
            return " · ".join(filter(None, (start, str(field.label), ".".join(path[len(key) :])))), field
    return " · ".join(filter(None, (start, ".".join(path[1:] if path[:1] == ("schema",) else path)))), None


def _text(value: Any, field: Setting | None) -> str:
    if value is _ABSENT:
        return ""
    if isinstance(field, Choice) and isinstance(value, str | bool) and value in field.options:
        return str(field.options[value])
    if isinstance(value, bool):
        return _("Yes") if value else _("No")
    if isinstance(value, list) and value:
        return ", ".join(_text(item, None) for item in value)
    return value if isinstance(value, str) and value else strict_json.dumps(value)


def _marked(before: str, after: str) -> tuple[Marked, Marked]:
    old, new = _WORD.findall(before), _WORD.findall(after)
    steps: list[Any] = [("replace", 0, len(old), 0, len(new))]
    if max(len(old), len(new)) <= MAX_COMPARED_WORDS:
        matcher = difflib.SequenceMatcher(None, old, new, autojunk=False)
        steps = matcher.get_opcodes() if matcher.ratio() > 0.5 else steps
    return (
        [("".join(old[start:end]), step != "equal") for step, start, end, _a, _b in steps if end > start],
        [("".join(new[start:end]), step != "equal") for step, _a, _b, start, end in steps if end > start],
    )
