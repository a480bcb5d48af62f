"""Where shared limits live: the database, or Redis if REDIS_URL is set."""

from collections.abc import Mapping
from functools import cache
from typing import Protocol

from django.conf import settings

# Seconds of rounding error that do not cost a token.
TOLERANCE = 1e-4


class StoreDown(Exception):
    pass


class Store(Protocol):
    def take_tokens(self, per_minute: Mapping[str, int]) -> tuple[str, float] | None:
        """One from each bucket, or none at all: then the bucket that takes longest to refill, and the seconds."""

    def take_slot(self, pool: str, size: int, holder: str, seconds: float) -> bool:
        """The slot frees itself after `seconds`."""

    def free_slot(self, pool: str, holder: str) -> None: ...

    def get(self, key: str) -> str | None: ...

    def put(self, key: str, value: str, seconds: float) -> None: ...


def store() -> Store:
    return _store(settings.REDIS_URL)


@cache
def _store(redis_url: str) -> Store:
    if redis_url:
        from gateway.limits.in_redis import RedisStore

        return RedisStore(redis_url)
    from gateway.limits.in_database import DatabaseStore

    return DatabaseStore()
