"""Moves everything that is stored encrypted to the newest key."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from django.apps import apps
from django.db import models, transaction

from registry import encryption

BATCH = 200


@dataclass
class Report:
    """Counts of values, by table and column."""

    moved: Counter[str] = field(default_factory=Counter)
    unreadable: Counter[str] = field(default_factory=Counter)


def reencrypt(*, dry_run: bool = False) -> Report:
    """Safe beside running nodes, and safe to interrupt."""
    report = Report()
    for model, column in _text_columns():
        place = f"{model._meta.db_table}.{column}"
        for batch in _encrypted_values(model, column):
            outdated = [(pk, stored) for pk, stored in batch if not encryption.is_current(stored)]
            readable = [(pk, stored) for pk, stored in outdated if encryption.is_readable(stored)]
            # Elsewhere it is a cached read, or a caller's own token of the same form, such as a session id.
            if column.startswith("encrypted_"):
                report.unreadable += Counter({place: len(outdated) - len(readable)})
            report.moved += Counter({place: len(readable)})
            if readable and not dry_run:
                _move(model, column, readable)
    return report


def _text_columns() -> Iterator[tuple[type[models.Model], str]]:
    """Values are known by their form, so a new table needs no entry in a list. The audit holds none."""
    for model in apps.get_models():
        if model._meta.app_label != "audit" and not model._meta.proxy:
            for column in model._meta.concrete_fields:
                if isinstance(column, models.TextField | models.CharField):
                    yield model, column.name


def _encrypted_values(model: type[models.Model], column: str) -> Iterator[list[tuple[Any, str]]]:
    rows = model._base_manager.filter(**{f"{column}__startswith": encryption.PREFIX}).order_by("pk")
    later = rows
    while batch := list(later.values_list("pk", column)[:BATCH]):
        yield [(pk, stored) for pk, stored in batch if encryption.FORM.fullmatch(stored)]
        later = rows.filter(pk__gt=batch[-1][0])


@transaction.atomic
def _move(model: type[models.Model], column: str, values: list[tuple[Any, str]]) -> None:
    for pk, stored in values:
        # Conditional, so that a value that a node has replaced meanwhile stays as it is.
        unchanged = model._base_manager.filter(pk=pk, **{column: stored})
        unchanged.update(**{column: encryption.encrypt(encryption.decrypt(stored))})
