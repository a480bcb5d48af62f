import time
from collections.abc import Mapping

from django.db import connection, transaction

from audit import database
from gateway.limits.store import TOLERANCE
from gateway.models import Bucket, CachedValue, Slot

# Plain SQL: these run on every limited call, and the ORM would take longer than the rest of it.
_TAKE_TOKEN = """
    INSERT INTO limit_bucket ("key", expires_at) VALUES (%(key)s, %(now)s + %(cost)s)
    ON CONFLICT ("key") DO UPDATE SET expires_at =
        CASE WHEN limit_bucket.expires_at > %(now)s THEN limit_bucket.expires_at ELSE %(now)s END + %(cost)s
    RETURNING expires_at
"""
_TAKE_SLOT = """
    INSERT INTO limit_slot ("key", pool, expires_at) SELECT %(holder)s, %(pool)s, %(until)s
    WHERE (SELECT count(*) FROM limit_slot WHERE pool = %(pool)s AND expires_at > %(now)s) < %(size)s
"""
_FREE_SLOT = 'DELETE FROM limit_slot WHERE "key" = %s'


class DatabaseStore:
    @database.writes
    def take_tokens(self, per_minute: Mapping[str, int]) -> tuple[str, float] | None:
        waits = {}
        with connection.cursor() as cursor:
            # In one order, so that two calls cannot each hold a row that the other needs.
            for key in sorted(per_minute):
                cursor.execute(_TAKE_TOKEN, {"key": key, "now": time.time(), "cost": 60 / per_minute[key]})
                waits[key] = float(cursor.fetchone()[0]) - time.time() - 60
        emptiest = max(waits, key=waits.__getitem__)
        if waits[emptiest] <= TOLERANCE:
            return None
        transaction.set_rollback(True)
        return emptiest, waits[emptiest]

    @database.writes
    def take_slot(self, pool: str, size: int, holder: str, seconds: float) -> bool:
        database.lock(f"slots {pool}")
        now = time.time()
        with connection.cursor() as cursor:
            cursor.execute(
                _TAKE_SLOT, {"holder": holder, "pool": pool, "size": size, "now": now, "until": now + seconds}
            )
            return bool(cursor.rowcount)

    @database.writes
    def free_slot(self, pool: str, holder: str) -> None:
        with connection.cursor() as cursor:
            cursor.execute(_FREE_SLOT, [holder])

    @database.reads
    def get(self, key: str) -> str | None:
        return CachedValue.objects.filter(key=key, expires_at__gt=time.time()).values_list("value", flat=True).first()

    @database.writes
    def put(self, key: str, value: str, seconds: float) -> None:
        row = CachedValue(key=key, value=value, expires_at=time.time() + seconds)
        CachedValue.objects.bulk_create(
            [row], update_conflicts=True, unique_fields=["key"], update_fields=["value", "expires_at"]
        )


@database.writes
def forget_expired() -> None:
    for model in (Bucket, Slot, CachedValue):
        model.objects.filter(expires_at__lt=time.time()).delete()
