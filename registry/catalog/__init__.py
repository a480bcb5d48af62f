"""The registry as calls see it: held in memory, so that a call makes no query to learn who may do what."""

import time

from registry.catalog.live import Catalog, LiveAgent, LiveKey, LiveService, LiveTool
from registry.catalog.loading import load
from registry.freshness import Bell, Fresh

__all__ = ["BELL", "Catalog", "LiveAgent", "LiveKey", "LiveService", "LiveTool", "current", "latest"]

# Processes on other nodes hear no bell, and must still see a change within a second.
MAX_AGE_SECONDS = 0.9

BELL = Bell("registry")
_catalog = Fresh(BELL, load, MAX_AGE_SECONDS)


def current() -> Catalog:
    return _catalog.get()


def latest() -> Catalog:
    """Asks the database, for decisions that must not be even a moment old."""
    return _catalog.as_of(time.monotonic())
