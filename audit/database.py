"""Database work for calls runs on a few threads, so hundreds of waiting calls hold no connection."""

import functools
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from typing import ParamSpec, TypeVar

from django.db import DatabaseError, InterfaceError, connection, transaction

P = ParamSpec("P")
T = TypeVar("T")

THREADS = 4
FAILURES = (DatabaseError, InterfaceError)

_this_thread = threading.local()


def reads(function: Callable[P, T]) -> Callable[P, T]:
    """Runs the function on a database thread and waits for it."""

    @functools.wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        if runs_here():
            return function(*args, **kwargs)
        return submit(functools.partial(function, *args, **kwargs)).result()

    return wrapper


def writes(function: Callable[P, T]) -> Callable[P, T]:
    """Like `reads`, in one transaction."""

    @functools.wraps(function)
    def in_transaction(*args: P.args, **kwargs: P.kwargs) -> T:
        with write_turn(), transaction.atomic():
            return function(*args, **kwargs)

    return reads(in_transaction)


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


def submit(job: Callable[[], T]) -> Future[T]:
    return _threads.submit(_run, job)


def _run(job: Callable[[], T]) -> T:
    _this_thread.is_ours = True
    try:
        return job()
    finally:
        # On PostgreSQL this gives the connection back to the pool.
        connection.close_if_unusable_or_obsolete()


def _start() -> None:
    global _threads, _sqlite_writer
    _threads = ThreadPoolExecutor(THREADS, thread_name_prefix="database")
    _sqlite_writer = threading.Lock()


_threads: ThreadPoolExecutor
_sqlite_writer: threading.Lock
_start()
os.register_at_fork(after_in_child=_start)
