"""Newest first, by position and not by offset, and never counted: a page costs the same in a log of any length."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

from django.db import connection
from django.db.models import Q, QuerySet

from audit import database

PAGE_ROWS = 50
# One request tests a condition that no index serves on at most this many rows. The page then asks for the next lot.
SCANNED_ROWS = 100_000
STREAMED_ROWS = 1000


@dataclass(frozen=True)
class Position:
    at: datetime
    row_id: int

    def __str__(self) -> str:
        return f"{self.at.isoformat()}_{self.row_id}"

    @classmethod
    def parse(cls, text: str) -> Self:
        """Raises ValueError."""
        at, row_id = text.split("_")
        moment = datetime.fromisoformat(at)
        if not moment.tzinfo or not 1 < moment.year < 9999:
            raise ValueError(text)
        return cls(moment, int(row_id))


@dataclass(frozen=True)
class Page:
    rows: list[Any]
    older: Position | None
    # The page is short because the scan stopped, and not because the log ended.
    unfinished: bool = False


@dataclass(frozen=True)
class Search:
    # Narrowed only by what an index serves.
    indexed: QuerySet[Any]
    condition: Q

    def page(self, before: Position | None) -> Page:
        rows = self._older(before)
        floor = rows.values_list("at", flat=True)[SCANNED_ROWS:].first() if self.condition else None
        found = list((rows.filter(at__gte=floor) if floor else rows).filter(self.condition)[: PAGE_ROWS + 1])
        if len(found) > PAGE_ROWS:
            return Page(found[:PAGE_ROWS], Position(found[PAGE_ROWS - 1].at, found[PAGE_ROWS - 1].pk))
        return Page(found, floor and Position(floor, 0), unfinished=bool(floor))

    def everything(self) -> Iterator[list[Any]]:
        """Holds no connection while its reader is slow."""
        # On PostgreSQL this gives the request's own back to the pool.
        connection.close_if_unusable_or_obsolete()
        before = None
        while rows := database.reads(list)(self._older(before).filter(self.condition)[:STREAMED_ROWS]):
            yield rows
            before = Position(rows[-1].at, rows[-1].pk)

    def _older(self, before: Position | None) -> QuerySet[Any]:
        rows = self.indexed.order_by("-at", "-pk")
        return rows.filter(at__lte=before.at).exclude(at=before.at, pk__gte=before.row_id) if before else rows
