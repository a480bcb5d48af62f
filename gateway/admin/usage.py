"""The dashboard's figures: the stored counts, plus the rows that are too new to be in them."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet, Sum
from django.utils import timezone

from audit import counting
from audit.counting import MEASURES, Span
from audit.models import CallCount
from registry import access
from registry.models import Account, Tool

MAX_UNCOUNTED_ROWS = 20_000


@dataclass(frozen=True)
class Period:
    span: Span
    length: int

    def starts(self) -> list[datetime]:
        now = timezone.now() if self.span == "hour" else timezone.localtime()
        step = timedelta(hours=1) if self.span == "hour" else timedelta(days=1)
        return [counting.start_of(now - step * back, self.span) for back in reversed(range(self.length))]


@dataclass(frozen=True)
class Usage:
    over_time: dict[datetime, Counter[str]]
    by_tool: dict[str, Counter[str]]
    never_used: QuerySet[Tool]
    # The background worker has more to count than a page can.
    behind: bool

    @property
    def total(self) -> Counter[str]:
        return sum(self.over_time.values(), Counter())


def usage(person: Account, period: Period) -> Usage:
    while True:
        position, rows = counting.uncounted(MAX_UNCOUNTED_ROWS)
        found = _usage(person, period, rows)
        # If the worker counted those rows meanwhile, they are in `found` twice.
        if found.behind or counting.counted_so_far() == position:
            return found


def _usage(person: Account, period: Period, uncounted: list[Any]) -> Usage:
    tenant, tools, starts = person.tenant.name, access.visible_tools(person), period.starts()
    stored = CallCount.objects.filter(tenant=tenant, span=period.span, start__gte=starts[0])
    recent = [row for row in uncounted if row.tenant == tenant]
    if not access.reads_audit(person):
        stored = stored.filter(tool_name__in=tools.values("name"))
        own = set(tools.values_list("name", flat=True))
        recent = [row for row in recent if row.tool_name in own and row.revision]
    over_time: dict[datetime, Counter[str]] = {start: Counter() for start in starts}
    by_tool = defaultdict(Counter, _sums(stored, "tool_name"))
    for start, count in _sums(stored, "start").items():
        over_time.get(counting.start_of(start, period.span), Counter()).update(count)
    tally = counting.tally(recent, period.span)
    for (_, start, tool_name), count in tally.items():
        if start in over_time:
            over_time[start].update(count)
            by_tool[tool_name].update(count)
    by_tool.pop("", None)
    called = Exists(CallCount.objects.filter(tenant=tenant, tool_name=OuterRef("name")))
    never_used = tools.exclude(published=None).exclude(called).exclude(name__in={name for *_, name in tally})
    return Usage(over_time, by_tool, never_used, behind=len(uncounted) == MAX_UNCOUNTED_ROWS)


def _sums(counts: QuerySet[CallCount], column: str) -> dict[Any, Counter[str]]:
    rows = counts.values_list(column).annotate(*(Sum(measure) for measure in MEASURES))
    return {key: Counter(dict(zip(MEASURES, sums, strict=True))) for key, *sums in rows}
