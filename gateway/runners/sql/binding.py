"""A query and a call's arguments, as a statement with bound values. No value ever becomes part of the text."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from reach import strict_json
from reach.arguments import BadArguments
from reach.arguments.problems import Problem
from registry.definitions import placeholders
from registry.definitions.placeholders import Placeholder

MAX_LIST_ITEMS = 10_000
_NO_ROWS = {"mysql": "SELECT NULL FROM DUAL WHERE 1 = 0", "sqlite": ""}


@dataclass(frozen=True)
class Statement:
    text: str
    values: dict[str, Any]


class Template:
    def __init__(self, query: str, dialect: str) -> None:
        self.dialect = dialect
        self.names = placeholders.names(query, dialect)
        # SQLAlchemy would take any other colon for a placeholder, even inside quotes.
        self._pieces = [
            piece.replace(":", r"\:") if isinstance(piece, str) else piece
            for piece in placeholders.split(query, dialect)
        ]

    def bind(self, arguments: dict[str, Any]) -> Statement:
        """An argument that was left out is NULL. Raises BadArguments."""
        values: dict[str, Any] = {}
        text = "".join(
            piece if isinstance(piece, str) else self._fill(piece, arguments.get(piece.name), values)
            for piece in self._pieces
        )
        return Statement(text, values)

    def _fill(self, place: Placeholder, value: Any, values: dict[str, Any]) -> str:
        def mark(bound: Any) -> str:
            values[name := f"p{len(values)}"] = bound
            return f":{name} "

        postgresql = self.dialect == "postgresql"
        if postgresql and place.only_tested:
            return f"CAST({mark(None if value is None else '')}AS TEXT)"
        if not place.operator:
            as_array = postgresql and isinstance(value, list) and not any(isinstance(v, dict | list) for v in value)
            return mark(self._array(place.name, value) if as_array else self._single(place.name, value))
        items = value if isinstance(value, list) else [value]
        if len(items) > MAX_LIST_ITEMS:
            raise BadArguments([Problem(place.name, f"Must hold at most {MAX_LIST_ITEMS} items.")])
        if postgresql:
            # An array also works when it is empty, which IN does not.
            return f"{'= ANY' if place.operator == 'IN' else '<> ALL'}({mark(self._array(place.name, items))})"
        marks = ",".join(mark(self._single(place.name, item)) for item in items)
        return f"{place.operator} ({marks or _NO_ROWS[self.dialect]})"

    def _array(self, name: str, items: list[Any]) -> list[Any]:
        """Of one type. PostgreSQL reads text as whatever type the query needs there."""
        singles = [self._single(name, item) for item in items]
        kinds = {type(each) for each in singles if each is not None}
        if kinds == {int, Decimal}:
            return [None if each is None else Decimal(each) for each in singles]
        return singles if len(kinds) <= 1 else [_text(each) for each in singles]

    def _single(self, name: str, value: Any) -> Any:
        if isinstance(value, dict | list):
            return strict_json.dumps(value)
        if isinstance(value, str) and "\x00" in value:
            raise BadArguments([Problem(name, "Must not hold a NUL character.")])
        if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
            return value if self.dialect == "sqlite" else int(value)
        if self.dialect == "sqlite" and isinstance(value, int) and not -(2**63) <= value < 2**63:
            raise BadArguments([Problem(name, "Is too large a number for this database.")])
        # A float would make the database compare and add money in binary.
        return Decimal(repr(value)) if isinstance(value, float) and self.dialect != "sqlite" else value


def _text(value: Any) -> str | None:
    return None if value is None else str(value).lower() if isinstance(value, bool) else str(value)
