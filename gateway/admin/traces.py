"""Rows of the call log, gathered into calls and their steps."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils.text import capfirst

from audit.models import ToolCallLog
from gateway.admin import words

MAX_ROWS = 300
# These have places of their own on a call's card. Any other column is listed as it is.
_PLACED = {
    *("id", "at", "tenant", "signature", "nonce"),
    *("tool_name", "status", "event", "actor", "note", "attempts", "duration_ms"),
    *("intent", "arguments", "repairs", "error", "result", "stages", "request_id", "session_id", "user_id", "agent"),
}


@dataclass(frozen=True)
class Step:
    row: ToolCallLog

    @property
    def badge(self) -> str:
        return words.status_badge(self.row.status)

    @property
    def tone(self) -> str:
        return words.STATUSES.get(self.row.status, ("", "plain"))[1]

    @property
    def event(self) -> Any:
        return words.event_name(self.row.event)

    @property
    def origin(self) -> Any:
        """Empty for an agent's own call."""
        return words.ENTRY_POINTS.get(self.row.via, "")

    @property
    def result(self) -> str:
        return indented(self.row.result)

    @property
    def stages(self) -> list[tuple[Any, float]]:
        return [(words.STAGES.get(name, name), took) for name, took in json.loads(self.row.stages or "{}").items()]


@dataclass(frozen=True)
class Trace:
    steps: list[Step]

    @property
    def first(self) -> ToolCallLog:
        return self.steps[0].row

    @property
    def outcome(self) -> Step:
        """A repeat's row tells what the repeat was told, and not what became of the call."""
        return next((step for step in reversed(self.steps) if step.row.event != "replayed"), self.steps[-1])

    @property
    def is_lookup(self) -> bool:
        return self.first.via in words.LOOKUPS

    @property
    def arguments(self) -> str:
        return indented(self.first.arguments)

    def facts(self) -> Iterator[tuple[Any, Any]]:
        for field in ToolCallLog._meta.concrete_fields:
            values = (getattr(step.row, field.attname) for step in self.steps)
            if field.name not in _PLACED and (value := next(filter(None, values), None)):
                yield capfirst(field.verbose_name), value


def by_ids(among: QuerySet[ToolCallLog], ids: Q) -> QuerySet[ToolCallLog]:
    """Starts from the ids' index. Offered the tenant's beside it, SQLite would read the tenant's whole log."""
    return ToolCallLog.objects.filter(ids, Exists(among.filter(pk=OuterRef("pk"))))


def traces(visible: QuerySet[ToolCallLog], call_ids: Iterable[str]) -> tuple[list[Trace], bool]:
    """In the order in which the calls began; and whether there were more rows than a page shows."""
    rows = list(by_ids(visible, Q(call_id__in=list(call_ids))).order_by("pk")[: MAX_ROWS + 1])
    calls: dict[str, Trace] = {}
    for row in rows[:MAX_ROWS]:
        calls.setdefault(row.call_id, Trace([])).steps.append(Step(row))
    return list(calls.values()), len(rows) > MAX_ROWS


def indented(text: str) -> str:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):  # plain words, or JSON that was cut to size
        return text
    return json.dumps(value, ensure_ascii=False, indent=2) if isinstance(value, dict | list) else text
