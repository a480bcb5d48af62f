import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext_lazy as _

from audit import masking
from audit.models import ChangeLog
from gateway.admin.logs import LogAdmin, LogFilter
from gateway.admin.paging import Search
from reach import strict_json
from registry import access
from registry.admin import fields
from registry.models import Account

_KINDS = [("", _("Any kind")), ("tool,draft", _("Tools and their drafts")), *ChangeLog.Kind.choices]
_OF_A_SERVICE_FOR_ALL = ("name", "secret", "owners", "owner_groups")


class ChangeFilter(LogFilter):
    kind = fields.Choice(_("Kind"), choices=_KINDS)
    name = fields.Text(_("Name"))
    actor = fields.Text(_("Who"))

    hint = _("Name of what was changed, or of who changed it")
    main = ("q", "kind")
    indexed = ("name",)
    scanned = ("actor",)

    def refine(self, rows: QuerySet[Any], condition: Q) -> Search:
        if kinds := self.cleaned_data["kind"]:
            condition &= Q(kind__in=kinds.split(","))
        if text := self.cleaned_data["q"]:
            condition &= Q(name__icontains=text) | Q(actor__icontains=text)
        return Search(rows, condition)


@dataclass(frozen=True)
class Difference:
    key: str
    # Each item with whether it differs. A list has one for each of its own.
    before: list[tuple[str, bool]]
    after: list[tuple[str, bool]]


def differences(before: str, after: str) -> list[Difference]:
    old, new = (dict(_leaves(json.loads(text))) if text else {} for text in (before, after))
    return [
        Difference(key, _marked(old.get(key, []), new.get(key, [])), _marked(new.get(key, []), old.get(key, [])))
        for key in new | old
        if old.get(key, []) != new.get(key, [])
    ]


def _leaves(value: Any, key: str = "") -> Iterator[tuple[str, list[str]]]:
    if isinstance(value, list) and not any(isinstance(item, dict) for item in value):
        yield key, [_text(item) for item in value]
    elif value and isinstance(value, dict | list):
        for name, item in value.items() if isinstance(value, dict) else enumerate(value, 1):
            yield from _leaves(item, f"{key}.{name}" if key else str(name))
    elif key:
        yield key, [] if value in ("", None) else [_text(value)]


def _text(value: Any) -> str:
    return value if isinstance(value, str) else strict_json.dumps(value)


def _marked(items: list[str], others: list[str]) -> list[tuple[str, bool]]:
    shared = set(others)
    return [(item, item not in shared) for item in items]


def _hide_settings(row: ChangeLog) -> None:
    """Which settings changed stays visible; their values do not."""
    old, new = (json.loads(text or "{}") for text in (row.before, row.after))
    for column, state, word in (("before", old, masking.HIDDEN), ("after", new, f"{masking.HIDDEN} (new)")):
        hidden = {key: masking.HIDDEN if old.get(key) == new.get(key) else word for key in state}
        shown = {key: state[key] for key in _OF_A_SERVICE_FOR_ALL if key in state}
        setattr(row, column, strict_json.dumps(hidden | shown) if state else "")


@admin.register(ChangeLog)
class ChangeAdmin(LogAdmin):
    filter_form = ChangeFilter
    list_template = "admin/audit/changes.html"
    empty_hint = _("Every change to a tool appears here, with who made it and what it was before.")

    def readable(self, person: Account) -> Q:
        return access.readable_changes(person)

    def shown(self, person: Account, row: Any) -> Any:
        if row.kind == ChangeLog.Kind.SERVICE and not person.operates:
            _hide_settings(row)
        row.differences = differences(row.before, row.after)
        return row

    def row_page(self, request: HttpRequest, row: ChangeLog) -> HttpResponse:
        return self.page(request, "admin/audit/change.html", str(row), row=row)
