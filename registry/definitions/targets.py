"""A tool's target, where it is not an HTTP endpoint."""

import re
from typing import Annotated

from django.utils.translation import gettext as _
from pydantic import Field, field_validator

from registry.definitions.base import Label, Positive, Words
from registry.definitions.endpoints import Target

MAX_QUERY_CHARS = 100_000


class Function(Target):
    function: str

    @field_validator("function")
    @classmethod
    def _module_and_name(cls, given: str) -> str:
        module, _colon, name = given.strip().partition(":")
        if not all(part.isidentifier() for part in (*module.split("."), name)) or name.startswith("_"):
            raise ValueError(_("Give a module and one of its public functions, such as depot.tools:check_stock."))
        return given.strip()

    @property
    def module(self) -> str:
        return self.function.partition(":")[0]


class Query(Target):
    service: Label
    query: Words
    max_rows: Annotated[Positive, Field(le=1_000_000)] = 10_000

    @field_validator("query")
    @classmethod
    def _bounded(cls, query: str) -> str:
        if len(query) > MAX_QUERY_CHARS:
            raise ValueError(_("A query has at most %d characters.") % MAX_QUERY_CHARS)
        # A browser sends line ends as CR LF, which must not count as a change of the SQL.
        return query.replace("\r\n", "\n").strip()

    @property
    def reads_by_default(self) -> bool:
        return True


class Procedure(Target):
    service: Label
    method: str

    @field_validator("method")
    @classmethod
    def _full_name(cls, given: str) -> str:
        if not (found := re.fullmatch(r"/?(\w+(?:\.\w+)*)[./](\w+)", given.strip(), re.ASCII)):
            raise ValueError(_("Give the method with its package and service, such as shop.Orders/GetOrder."))
        return f"{found[1]}/{found[2]}"
