"""Appends audit rows. Rows that arrive during one commit share the next, so durability is cheap under load."""

from contextlib import nullcontext
from functools import cache, partial
from typing import Any

from django.db import connection, transaction
from django.utils import timezone

from audit import database, ids, masking, signatures
from audit.models import Row

Values = dict[str, Any]

ROWS_PER_STATEMENT = 500


def append(model: type[Row], *rows: Values) -> None:
    """Returns once the rows are committed, or are part of the caller's transaction. Raises if they are not."""
    complete = [_complete(model, row) for row in rows]
    if database.runs_here():
        _insert(model, complete)
    else:
        _groups(model).commit(complete)


@cache
def _groups(model: type[Row]) -> database.GroupCommit[Values]:
    return database.GroupCommit(partial(_insert_group, model))


def _insert_group(model: type[Row], rows: list[Values]) -> None:
    with database.write_turn():
        _insert(model, rows)


@cache
def _columns(model: type[Row]) -> dict[str, tuple[Any, int | None]]:
    """Each column's default and length."""
    fields = [field for field in model._meta.concrete_fields if not field.primary_key]
    return {field.attname: (field.get_default(), field.max_length) for field in fields}


def _complete(model: type[Row], given: Values) -> Values:
    columns = _columns(model)
    row = {name: default for name, (default, _) in columns.items()} | {
        "at": timezone.now(),
        "nonce": ids.random_hex(8),
    }
    for name, value in given.items():
        # One value that the database refuses would fail every row in its group.
        length = columns[name][1]
        plain = not isinstance(value, str) or (value.isprintable() and len(value) <= (length or len(value)))
        row[name] = value if plain else masking.storable(value, length or len(value) * 6)
    row["signature"] = signatures.sign(model._meta.db_table, row)
    return row


def _insert(model: type[Row], rows: list[Values]) -> None:
    """Plain SQL: the ORM takes several times as long to build this statement as the database takes to run it."""
    operations, columns = connection.ops, _columns(model)
    head = f"INSERT INTO {model._meta.db_table} ({', '.join(map(operations.quote_name, columns))}) VALUES "
    marks = f"({', '.join(['%s'] * len(columns))})"
    with transaction.atomic() if len(rows) > ROWS_PER_STATEMENT else nullcontext(), connection.cursor() as cursor:
        for start in range(0, len(rows), ROWS_PER_STATEMENT):
            part = [
                row | {"at": operations.adapt_datetimefield_value(row["at"])}
                for row in rows[start : start + ROWS_PER_STATEMENT]
            ]
            cursor.execute(head + ", ".join([marks] * len(part)), [value for row in part for value in row.values()])
