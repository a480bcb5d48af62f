import uuid
from concurrent.futures import Future

import pytest
from django.db import DatabaseError, OperationalError, connection, connections

from audit import database as shared
from gateway.models import CachedValue
from tests.support.waiting import at_once


@pytest.fixture
def mark(database):
    return uuid.uuid4().hex


def save(mark, number):
    CachedValue.objects.create(key=f"{mark}{number}", value=mark, expires_at=0)


def saved(mark):
    return sorted(
        key.removeprefix(mark) for key in CachedValue.objects.filter(value=mark).values_list("key", flat=True)
    )


def test_a_write_that_fails_undoes_itself_and_no_other(mark):
    @shared.writes
    def save_if_even(number):
        save(mark, number)
        if number % 2:
            raise LookupError(number)
        return number

    def attempt(number):
        try:
            return save_if_even(number)
        except LookupError as error:
            return -error.args[0]

    assert at_once(10, attempt) == [0, -1, 2, -3, 4, -5, 6, -7, 8, -9]
    assert saved(mark) == list("02468")


def test_writes_that_share_a_lost_transaction_all_fail(mark):
    def lose_the_transaction():
        connection.connection.execute("ROLLBACK")
        raise DatabaseError("database or disk is full")

    with pytest.raises(DatabaseError):
        shared._commit_together([(lambda: save(mark, 1), Future()), (lose_the_transaction, Future())])

    assert saved(mark) == []


def test_work_behind_a_failed_connection_fails_without_trying_again(mark, monkeypatch):
    def refuse(_):
        raise OperationalError("refused")

    monkeypatch.setattr(shared, "UNREACHABLE_SECONDS", 600)
    monkeypatch.setattr(shared, "_unreachable_until", 0.0)
    with monkeypatch.context() as outage, pytest.raises(OperationalError, match="refused"):
        outage.setattr(type(connections["default"]), "ensure_connection", refuse)
        shared.reads(saved)(mark)

    for work in (shared.reads(saved), shared.writes(saved), shared.GroupCommit(saved).commit):
        with pytest.raises(OperationalError, match="a moment ago"):
            work(mark)
    shared._unreachable_until -= 600
    assert shared.reads(saved)(mark) == []
