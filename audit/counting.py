"""Folds the call log into counts by hour and by day, so that the dashboard never reads more than its newest rows."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from itertools import takewhile
from typing import Any, Literal

from django.db import connection
from django.utils import timezone

from audit import database
from audit.models import CallCount, CountedSoFar, ToolCallLog

Span = Literal["hour", "day"]
# Tenant, start and tool name.
Tally = dict[tuple[str, datetime, str], Counter[str]]

SPANS: tuple[Span, ...] = ("hour", "day")
MEASURES = ("calls", "succeeded", "failed", "miscalled", "timed", "total_ms")
# Any other outcome is a refusal: by a rule, a limit or a reviewer.
OUTCOMES = {
    "succeeded": ("ok", "duplicate"),
    "failed": ("error", "timeout", "unavailable", "unknown"),
    "miscalled": ("validation_error", "tool_not_found", "parse_error", "bad_request", "conflict"),
}
ROWS_AT_ONCE = 5000
# PostgreSQL can commit a row after one with a higher id. Rows this old are taken to have no gaps among them.
SETTLED_AFTER = timedelta(seconds=20)
HOURS_KEPT = timedelta(days=2)

_OUTCOME_OF = {status: outcome for outcome, statuses in OUTCOMES.items() for status in statuses}
_COLUMNS = ("id", "at", "tenant", "tool_name", "revision", "status", "event", "via", "attempts", "duration_ms")


def fold() -> None:
    """Safe to run on several nodes at once."""
    while True:
        position, rows = database.reads(uncounted)(ROWS_AT_ONCE)
        settled = _older_than(timezone.now() - SETTLED_AFTER, rows)
        if settled and not _add(position, settled[-1].id, {span: tally(settled, span) for span in SPANS}):
            return
        if len(settled) < ROWS_AT_ONCE:
            return


def uncounted(limit: int) -> tuple[int, list[Any]]:
    """The position, and the oldest rows after it, of every tenant."""
    position = counted_so_far()
    rows = ToolCallLog.objects.filter(pk__gt=position).order_by("pk").values_list(*_COLUMNS, named=True)
    return position, list(rows[:limit])


def counted_so_far() -> int:
    return CountedSoFar.objects.values_list("row_id", flat=True).first() or 0


@database.writes
def forget_old_hours() -> None:
    CallCount.objects.filter(span="hour", start__lt=timezone.now() - HOURS_KEPT).delete()


def tally(rows: Iterable[Any], span: Span) -> Tally:
    counts: Tally = defaultdict(Counter)
    for row in filter(_ends_a_call, rows):
        # Models invent names without end, so only real tools are counted by name.
        count = counts[row.tenant, start_of(row.at, span), row.tool_name if row.revision else ""]
        count["calls"] += 1
        if outcome := _OUTCOME_OF.get(row.status):
            count[outcome] += 1
        if row.attempts and row.duration_ms is not None:
            count["timed"] += 1
            count["total_ms"] += row.duration_ms
    return counts


def start_of(moment: datetime, span: Span) -> datetime:
    hour = moment.astimezone(timezone.get_default_timezone()).replace(minute=0, second=0, microsecond=0, fold=0)
    return hour if span == "hour" else hour.replace(hour=0)


def _ends_a_call(row: Any) -> bool:
    """True of one row of each call that an agent made. A write has rows before its outcome, and may have some after."""
    return (
        row.status not in ("running", "pending_approval")
        and row.event not in ("replayed", "settled", "late_answer", "dry_run", "search")
        and row.via not in ("try", "check", "preview")
    )


def _older_than(moment: datetime, rows: list[Any]) -> list[Any]:
    return list(takewhile(lambda row: row.at < moment, rows))


@database.writes
def _add(position: int, last_id: int, tallies: dict[Span, Tally]) -> bool:
    """False if another process has counted these rows."""
    CountedSoFar.objects.get_or_create(pk=1)
    if not CountedSoFar.objects.filter(row_id=position).update(row_id=last_id):
        return False
    stored_time = connection.ops.adapt_datetimefield_value
    values = [
        (tenant, span, stored_time(start), tool_name, *(count[measure] for measure in MEASURES))
        for span, counts in tallies.items()
        for (tenant, start, tool_name), count in counts.items()
    ]
    # The ORM's upsert can replace a value, but not add to it.
    sums = ", ".join(f"{measure} = call_count.{measure} + excluded.{measure}" for measure in MEASURES)
    with connection.cursor() as cursor:
        cursor.executemany(
            f"INSERT INTO call_count (tenant, span, start, tool_name, {', '.join(MEASURES)}) "
            f"VALUES (%s, %s, %s, %s{', %s' * len(MEASURES)}) "
            f"ON CONFLICT (tenant, span, start, tool_name) DO UPDATE SET {sums}",
            values,
        )
    return True
