"""Database work for calls runs on a few threads, so hundreds of waiting calls hold no connection."""

import functools
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Generic, ParamSpec, TypeVar

from django.db import DatabaseError, InterfaceError, OperationalError, connection, transaction

P = ParamSpec("P")
T = TypeVar("T")
Job = tuple[Callable[[], Any], Future[Any]]

THREADS = 4
UNREACHABLE_SECONDS = 1
FAILURES = (DatabaseError, InterfaceError)

_this_thread = threading.local()
_unreachable_until = 0.0


def reads(function: Callable[P, T]) -> Callable[P, T]:
    """Runs the function on a database thread and waits for it."""

    @functools.wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        if runs_here():
            return function(*args, **kwargs)
        return _submit(functools.partial(_connected, function, *args, **kwargs)).result()

    return wrapper


def writes(function: Callable[P, T]) -> Callable[P, T]:
    """Like `reads`, all or nothing, and returns once it is committed."""

    def in_transaction(*args: P.args, **kwargs: P.kwargs) -> T:
        with write_turn(), transaction.atomic():
            return function(*args, **kwargs)

    @functools.wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        if runs_here():
            return in_transaction(*args, **kwargs)
        if connection.vendor != "sqlite":
            return _submit(functools.partial(_connected, in_transaction, *args, **kwargs)).result()
        outcome: Future[T] = Future()
        _sqlite_jobs.commit([(functools.partial(function, *args, **kwargs), outcome)])
        return outcome.result()

    return wrapper


class GroupCommit(Generic[T]):
    """Items that arrive during one commit share the next, so waiting for the disk is cheap under load."""

    def __init__(self, write: Callable[[list[T]], None]) -> None:
        self._write = write
        self._lock = threading.Lock()
        self._items: list[T] = []
        self._committed: Future[None] = Future()
        self._writing = False

    def commit(self, items: list[T]) -> None:
        with self._lock:
            self._items += items
            committed = self._committed
            if not self._writing:
                _submit(self._write_group)
                self._writing = True
        committed.result()

    def _write_group(self) -> None:
        with self._lock:
            items, committed = self._items, self._committed
            self._items, self._committed = [], Future()
        try:
            _connected(self._write, items)
        except Exception as error:
            committed.set_exception(error)
        else:
            committed.set_result(None)
        with self._lock:
            self._writing = bool(self._items)
            if self._writing:
                _submit(self._write_group)


def lock(name: str) -> None:
    """Until the transaction ends. On SQLite a transaction that writes already has the whole database."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [name])


def runs_here() -> bool:
    """Work that is part of an open transaction must stay on its connection."""
    return getattr(_this_thread, "is_ours", False) or connection.in_atomic_block


def write_turn() -> AbstractContextManager[object]:
    # SQLite makes a second writer sleep and poll; a lock hands over at once.
    return _sqlite_writer if connection.vendor == "sqlite" and not connection.in_atomic_block else nullcontext()


def _submit(job: Callable[[], T]) -> Future[T]:
    return _threads.submit(_run, job)


def _run(job: Callable[[], T]) -> T:
    _this_thread.is_ours = True
    try:
        return job()
    finally:
        # On PostgreSQL this gives the connection back to the pool.
        connection.close_if_unusable_or_obsolete()


def _connected(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Work that queued behind a failed attempt to connect fails with it, or each would wait out the timeout in turn."""
    global _unreachable_until
    if time.monotonic() < _unreachable_until:
        raise OperationalError("The database could not be reached a moment ago.")
    try:
        connection.ensure_connection()
    except FAILURES:
        _unreachable_until = time.monotonic() + UNREACHABLE_SECONDS
        raise
    return function(*args, **kwargs)


def _commit_together(jobs: list[Job]) -> None:
    """SQLite has one writer, so jobs share a transaction, each under its own savepoint."""
    with write_turn(), transaction.atomic():
        for job, outcome in jobs:
            try:
                with transaction.atomic():
                    result = job()
            except Exception as error:
                # A full disk rolls back the whole transaction, and with it the jobs before this one.
                if transaction.get_rollback():
                    raise
                outcome.set_exception(error)
            else:
                outcome.set_result(result)


def _start() -> None:
    global _threads, _sqlite_writer, _sqlite_jobs
    _threads = ThreadPoolExecutor(THREADS, thread_name_prefix="database")
    _sqlite_writer = threading.Lock()
    _sqlite_jobs = GroupCommit(_commit_together)


_threads: ThreadPoolExecutor
_sqlite_writer: threading.Lock
_sqlite_jobs: GroupCommit[Job]
_start()
os.register_at_fork(after_in_child=_start)
