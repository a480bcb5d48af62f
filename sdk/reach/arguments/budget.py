"""Bounds the work of checking one value: recursive unions and backtracking patterns can take exponential time."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

SECONDS = 2.0

# Processor time of this thread, so that a busy server does not refuse good arguments.
_end: ContextVar[float] = ContextVar("budget_end", default=float("inf"))


class Exhausted(Exception):
    pass


@contextmanager
def limited() -> Iterator[None]:
    token = _end.set(time.thread_time() + SECONDS)
    try:
        yield
    finally:
        _end.reset(token)


def check() -> None:
    if time.thread_time() > _end.get():
        raise Exhausted
