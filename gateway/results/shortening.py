"""Cuts a value down to a size while keeping its shape. The work depends on the size wanted, not on the value's."""

import bisect
import json
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

CUT_MARK = "…"


@dataclass(frozen=True)
class _Limits:
    items: int
    chars: int
    keys: int
    depth: int


# What is given up first. Each limit is lowered only as far as needed, and no further than this before the next one is.
_SACRIFICES = (("keys", 100), ("chars", 200), ("items", 1), ("chars", 20), ("keys", 1), ("depth", 0))


class _TooLarge(Exception):
    pass


def shortened(value: Any, max_items: int, max_chars: int) -> Any:
    """At most `max_chars` bytes as JSON, with at most `max_items` in any list."""
    limits = _Limits(items=max_items, chars=max_chars, keys=max_chars, depth=max_chars)
    for name, floor in _SACRIFICES:
        if _fits(value, limits, max_chars):
            break
        choices = range(min(floor, getattr(limits, name)), getattr(limits, name) + 1)
        fitting = bisect.bisect(
            choices,
            False,
            key=lambda choice: not _fits(value, replace(limits, **{name: choice}), max_chars),
        )
        limits = replace(limits, **{name: choices[max(fitting - 1, 0)]})
    return _Cutter(limits, max_chars).cut(value, 0) if _fits(value, limits, max_chars) else CUT_MARK


def with_short_lists(value: Any, max_items: int) -> Any:
    if isinstance(value, dict):
        return {key: with_short_lists(item, max_items) for key, item in value.items()}
    return [with_short_lists(item, max_items) for item in value[:max_items]] if isinstance(value, list) else value


def size(value: Any) -> int:
    # With the spaces that most programs write, so that the limit holds however it is passed on.
    return len(json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace"))


def _fits(value: Any, limits: _Limits, max_chars: int) -> bool:
    try:
        return size(_Cutter(limits, max_chars).cut(value, 0)) <= max_chars
    except _TooLarge:
        return False


class _Cutter:
    def __init__(self, limits: _Limits, room: int) -> None:
        self.limits, self.room = limits, room

    def cut(self, value: Any, depth: int) -> Any:
        limits, within = self.limits, depth < self.limits.depth
        if isinstance(value, str) and len(value) > limits.chars:
            value = value[: limits.chars] + CUT_MARK
        self._spend(len(value) if isinstance(value, str) else 1)
        if isinstance(value, dict):
            members = islice(value.items(), limits.keys if within else 0)
            return {self._key(key): self.cut(item, depth + 1) for key, item in members}
        if isinstance(value, list):
            return [self.cut(item, depth + 1) for item in value[: limits.items if within else 0]]
        return value

    def _key(self, key: str) -> str:
        self._spend(len(key))
        return key

    def _spend(self, chars: int) -> None:
        self.room -= chars
        if self.room < 0:
            raise _TooLarge
