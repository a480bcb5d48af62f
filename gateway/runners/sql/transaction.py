"""One attempt at a statement. It runs in a thread of its own, so that no driver can outstay the deadline."""

import threading
from collections import Counter
from concurrent.futures import Future
from enum import IntEnum, auto
from typing import Any

from django.conf import settings
from sqlalchemy import Connection, CursorResult, text
from sqlalchemy.exc import DBAPIError

from gateway.runners.base import Answered, Attempt, Ended, MaybeSent, NotSent, Outcome, Verdict
from gateway.runners.plain import plain
from gateway.runners.sql.backend import NO_CONNECTION, Trouble
from gateway.runners.sql.binding import Statement
from gateway.runners.sql.pools import Pool
from reach import strict_json

ROWS_PER_FETCH = 200

_TOO_LATE = MaybeSent("The database did not answer in time.", timed_out=True)
_NOT_READY = NotSent("The database was not ready in time.")
_ANSWERS = {
    Trouble.REFUSED: (Verdict.REFUSED, "The database refused the query."),
    Trouble.READ_ONLY: (Verdict.REFUSED, "The database refused the query: it would change data, and may only read."),
    Trouble.CONTENDED: (Verdict.THROTTLED, "The query clashed with another one, and changed nothing."),
    Trouble.FAILED: (Verdict.FAILED, "The database failed."),
}


class Stage(IntEnum):
    CONNECTING = auto()
    RUNNING = auto()
    COMMITTING = auto()


class Transaction:
    def __init__(self, pool: Pool, statement: Statement, max_rows: int, attempt: Attempt) -> None:
        self._pool, self._backend = pool, pool.backend
        self._statement, self._max_rows, self._attempt = statement, max_rows, attempt
        self._outcome: Future[Outcome] = Future()
        # Guards the two below, which the waiting thread reads at the deadline.
        self._lock = threading.Lock()
        self._stage = Stage.CONNECTING
        self._raw: Any = None

    def run(self) -> Outcome:
        threading.Thread(target=self._work, daemon=True, name="sql").start()
        try:
            return self._outcome.result(self._attempt.deadline.left)
        except TimeoutError:
            return self._give_up()

    def _give_up(self) -> Outcome:
        with self._lock:
            stage = self._stage
        try:
            return self._outcome.result(self._attempt.linger if stage is Stage.COMMITTING else 0)
        except TimeoutError:
            with self._lock:
                if self._raw:
                    self._backend.cut(self._raw)
            return _NOT_READY if stage is Stage.CONNECTING else _TOO_LATE

    def _enter(self, stage: Stage) -> None:
        """Nothing is sent past the deadline, so what the waiting thread reported stays true."""
        with self._lock:
            if not self._attempt.deadline.left:
                raise Ended(_NOT_READY if self._stage is Stage.CONNECTING else _TOO_LATE)
            self._stage = stage

    def _work(self) -> None:
        try:
            self._outcome.set_result(self._transact())
        except Exception as error:
            self._outcome.set_exception(error)

    def _transact(self, may_reconnect: bool = True) -> Outcome:
        try:
            with self._pool.connection(self._attempt) as connection:
                return self._watched(connection)
        except Ended as end:
            return end.outcome
        except DBAPIError as error:
            if self._stage is not Stage.CONNECTING:
                return self._judge(error)
            # A kept connection that the server has closed shows itself here, before the statement is sent.
            if error.connection_invalidated and may_reconnect and self._attempt.deadline.left:
                return self._transact(may_reconnect=False)
            return NO_CONNECTION if error.connection_invalidated else NotSent("The database began no transaction.")

    def _watched(self, connection: Connection) -> Answered:
        with self._lock:
            if not self._attempt.deadline.left:
                raise Ended(_NOT_READY)
            self._raw = connection.connection.driver_connection
        try:
            return self._execute(connection)
        finally:
            with self._lock:
                self._raw = None

    def _execute(self, connection: Connection) -> Answered:
        is_write = self._attempt.is_write
        self._backend.begin(connection, self._attempt.deadline, is_write)
        self._enter(Stage.RUNNING)
        options: dict[str, Any] = {} if is_write else {"stream_results": True}
        result = connection.execute(text(self._statement.text), self._statement.values, execution_options=options)
        if result.returns_rows:
            rows = self._rows(connection, result)
        else:
            rows = [{"rows_affected": self._backend.rows_affected(connection, result.rowcount)}] if is_write else []
        if is_write:
            self._enter(Stage.COMMITTING)
            connection.commit()
        more = f"The query has more rows. Only the first {self._max_rows} were read, and are counted here."
        data = self._pool.scrubber.scrub(rows[: self._max_rows])
        return Answered(Verdict.OK, "", data, incomplete=more if len(rows) > self._max_rows else "")

    def _rows(self, connection: Connection, result: CursorResult[Any]) -> list[dict[str, Any]]:
        """One more than the cap, if there are that many."""
        columns, size, finished = list(result.keys()), 0, False
        rows: list[dict[str, Any]] = []
        try:
            _refuse_twins(columns)
            while len(rows) <= self._max_rows and not finished:
                # Starts small, in case the rows are huge.
                wanted = min(ROWS_PER_FETCH, 3 * len(rows) + 4, self._max_rows + 1 - len(rows))
                batch = [dict(zip(columns, map(plain, row), strict=True)) for row in result.fetchmany(wanted)]
                rows += batch
                size, finished = size + len(strict_json.dumps(batch).encode()), len(batch) < wanted
                _refuse_excess(batch, size)
                self._enter(Stage.RUNNING)
        finally:
            if not (
                finished or self._attempt.is_write or connection.invalidated or self._backend.leave_unread(self._raw)
            ):
                connection.invalidate()
            result.close()
        return rows

    def _judge(self, error: DBAPIError) -> Outcome:
        failure = self._backend.failure(error.orig or error)
        if failure.trouble is Trouble.TIMED_OUT or not (self._attempt.deadline.left or failure.code):
            return _TOO_LATE
        if failure.trouble is Trouble.BROKEN:
            return MaybeSent("The connection to the database broke before a whole answer came.")
        verdict, reason = _ANSWERS[failure.trouble]
        return Answered(verdict, failure.code, self._pool.scrubber.scrub(failure.message), reason)


def _refuse_twins(columns: list[str]) -> None:
    """Renaming one would hide it from `response.mask`."""
    if twins := [name for name, count in Counter(columns).items() if count > 1]:
        reason = f"The query gives several columns named {twins[0]}. An operator must tell them apart with AS."
        raise Ended(Answered(Verdict.REFUSED, "", reason=reason))


def _refuse_excess(batch: list[dict[str, Any]], size: int) -> None:
    if size > settings.REACH_MAX_REPLY_BYTES:
        reason = f"The reply is larger than the limit of {settings.REACH_MAX_REPLY_BYTES} bytes."
        raise Ended(Answered(Verdict.UNCLEAR, "", reason=reason))
    if strict_json.deeper_than(batch, settings.REACH_MAX_JSON_DEPTH):
        raise Ended(Answered(Verdict.UNCLEAR, "", reason="The reply is nested too deeply to be used."))
