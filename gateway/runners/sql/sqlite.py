import sqlite3
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from django.conf import settings
from sqlalchemy import Connection

from gateway.egress.deadline import Deadline
from gateway.runners.base import Ended, NotSent
from gateway.runners.sql.backend import Backend, Failure, Trouble, refuse_own

_STEPS_BETWEEN_LOOKS = 20_000
_TROUBLES = {
    sqlite3.SQLITE_READONLY: Trouble.READ_ONLY,
    sqlite3.SQLITE_INTERRUPT: Trouble.TIMED_OUT,
    sqlite3.SQLITE_BUSY: Trouble.TIMED_OUT,
    sqlite3.SQLITE_IOERR: Trouble.FAILED,
    sqlite3.SQLITE_CORRUPT: Trouble.FAILED,
    sqlite3.SQLITE_FULL: Trouble.FAILED,
}


class Sqlite(Backend):
    driver_url = "sqlite://"
    # Opening is cheap, and fixes whether the file can be written.
    keeps_connections = False

    def connect(self, deadline: Deadline, is_write: bool) -> Any:
        address = f"{Path(self.database.name).as_uri()}?mode={'rw' if is_write else 'ro'}"
        with ExitStack() as on_failure:
            try:
                raw = sqlite3.connect(address, deadline.left, isolation_level=None, uri=True)
                on_failure.callback(raw.close)
                refuse_own(raw, "SELECT name FROM sqlite_master WHERE name")
            except sqlite3.Error as error:
                if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                    raise Ended(NotSent("The database is locked.")) from None
                raise Ended(NotSent("The database file is missing, or cannot be opened as one.")) from None
            on_failure.pop_all()
        # ATTACH and VACUUM INTO would reach other files.
        raw.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        raw.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, min(settings.REACH_MAX_REPLY_BYTES, 10**9))
        raw.set_progress_handler(lambda: not deadline.left, _STEPS_BETWEEN_LOOKS)
        return raw

    def begin(self, connection: Connection, deadline: Deadline, is_write: bool) -> None:
        connection.exec_driver_sql("PRAGMA foreign_keys = ON" if is_write else "PRAGMA query_only = ON")
        connection.exec_driver_sql("BEGIN IMMEDIATE" if is_write else "BEGIN")

    def failure(self, error: BaseException) -> Failure:
        trouble = _TROUBLES.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, Trouble.REFUSED)
        # The driver quotes a value that is not UTF-8, which may be from a masked column.
        return Failure(trouble, getattr(error, "sqlite_errorname", ""), str(error).partition(" with text '")[0])

    def cut(self, raw: Any) -> None:
        """The progress handler has stopped it."""

    def rows_affected(self, connection: Connection, reported: int) -> int:
        # The driver does not count for a statement that starts with WITH.
        return int(connection.exec_driver_sql("SELECT changes()").scalar_one())
