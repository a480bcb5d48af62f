"""A service's connections, shared by its tools until the service changes."""

import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from sqlalchemy import Connection, NullPool, QueuePool, create_engine
from sqlalchemy.exc import DBAPIError

from gateway.runners.base import Attempt, Ended, NotSent
from gateway.runners.scrubbing import Scrubber
from gateway.runners.sql.backend import Backend
from registry.catalog import LiveService
from registry.encryption import Undecryptable

# Firewalls forget a quiet connection without a word, and a name may move to another address.
MAX_AGE_SECONDS = 120


class Pool:
    def __init__(self, backend: Backend) -> None:
        self.backend, self.scrubber = backend, Scrubber([backend.password])
        size = settings.REACH_SQL_CONNECTIONS
        # SQLAlchemy's own wait for a connection knows nothing of a call's deadline.
        self._turns = threading.BoundedSemaphore(size)
        self._asking = asking = threading.local()
        kept: dict[str, Any] = {"poolclass": QueuePool, "pool_size": size, "pool_use_lifo": True}
        self._engine = create_engine(
            backend.driver_url,
            creator=lambda: backend.connect(asking.attempt.deadline, asking.attempt.is_write),
            hide_parameters=True,
            pool_recycle=MAX_AGE_SECONDS,
            **(kept if backend.keeps_connections else {"poolclass": NullPool}),
            **backend.engine_options,
        )
        weakref.finalize(self, self._engine.dispose)

    @contextmanager
    def connection(self, attempt: Attempt) -> Iterator[Connection]:
        if not self._turns.acquire(timeout=attempt.deadline.left):
            raise Ended(NotSent("Every connection to the database is busy."))
        try:
            self._asking.attempt = attempt
            connection = self._engine.connect()
            try:
                yield connection
            finally:
                _give_back(connection)
        finally:
            self._turns.release()


def _give_back(connection: Connection) -> None:
    """Rolls back what was not committed. By now the outcome is settled, and no failure may change it."""
    try:
        connection.rollback()
    except DBAPIError:
        connection.invalidate()
    connection.close()


_pools: weakref.WeakKeyDictionary[LiveService, Pool] = weakref.WeakKeyDictionary()


def pool_of(service: LiveService) -> Pool:
    """Raises Ended."""
    return _pools.get(service) or _pools.setdefault(service, Pool(_backend(service)))


def _backend(service: LiveService) -> Backend:
    definition = service.definition
    database, auth = definition.database, definition.auth
    try:
        password = service.secret if auth else ""
    except Undecryptable:
        password = ""
    if auth and not password:
        raise Ended(NotSent("The service has no usable password. An operator must enter it.", permanent=True))
    return _backend_class(database.dialect)(
        database, definition.internal, auth.username if auth else database.user, password
    )


def _backend_class(dialect: str) -> type[Backend]:
    if dialect == "postgresql":
        from gateway.runners.sql.postgresql import Postgresql

        return Postgresql
    if dialect == "mysql":
        from gateway.runners.sql.mysql import Mysql

        return Mysql
    from gateway.runners.sql.sqlite import Sqlite

    return Sqlite
