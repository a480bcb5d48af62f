"""Keeps a process's copy of database state fresh without a query on each call."""

import mmap
import os
import threading
import time
from collections.abc import Callable
from functools import cached_property
from typing import Generic, TypeVar

from django.conf import settings
from django.db import transaction

T = TypeVar("T")


class Bell:
    """A few bytes of memory shared by every process that uses this home folder. Other nodes do not hear it."""

    SIZE = 8

    def __init__(self, name: str) -> None:
        self._name = name

    def ring(self) -> None:
        self._memory[:] = os.urandom(self.SIZE)

    def ring_on_commit(self) -> None:
        transaction.on_commit(self.ring)

    def tone(self) -> bytes:
        """Differs after every ring."""
        return self._memory[:]

    def wait(self, tone: bytes, seconds: float) -> None:
        end = time.monotonic() + seconds
        while self.tone() == tone and (left := end - time.monotonic()) > 0:
            time.sleep(min(left, 0.02))

    @cached_property
    def _memory(self) -> mmap.mmap:
        folder = settings.REACH_HOME / "run"
        folder.mkdir(exist_ok=True)
        with (folder / f"{self._name}.bell").open("a+b") as file:
            file.truncate(self.SIZE)
            return mmap.mmap(file.fileno(), self.SIZE)


class Fresh(Generic[T]):
    """A value that is loaded again once its bell has rung, and is never older than `max_age` seconds."""

    def __init__(self, bell: Bell, load: Callable[[T | None], T], max_age: float) -> None:
        self._bell, self._load, self._max_age = bell, load, max_age
        self._lock = threading.Lock()
        self._held: tuple[T, bytes, float] | None = None

    def get(self) -> T:
        asked = time.monotonic()
        if held := self._held:
            value, tone, loaded = held
            # Halfway through its life one caller renews it, while the others carry on.
            usable = self._max_age if self._lock.locked() else self._max_age / 2
            if tone == self._bell.tone() and asked - loaded < usable:
                return value
        return self.as_of(asked)

    def as_of(self, moment: float) -> T:
        """The value as it was at that monotonic time or later."""
        with self._lock:
            if not self._held or self._held[2] < moment:
                tone, began = self._bell.tone(), time.monotonic()
                self._held = (self._load(self._held[0] if self._held else None), tone, began)
            return self._held[0]
