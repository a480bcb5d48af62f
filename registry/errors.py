"""Why a change was not made, in words for the person who asked for it."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from django.utils.translation import gettext as _


@dataclass(frozen=True)
class Fault:
    key: str  # dotted, such as "endpoint.url"; empty for the whole object
    message: str
    subject: str = ""

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.subject, self.key, self.message)))


class Invalid(Exception):
    def __init__(self, *faults: Fault) -> None:
        super().__init__("\n".join(map(str, faults)))
        self.faults = faults


class NotAllowed(Exception):
    pass


def invalid(key: str, message: str) -> Invalid:
    return Invalid(Fault(key, message))


def refuse_any(faults: Iterable[Fault]) -> None:
    if found := list(faults):
        raise Invalid(*found)


@contextmanager
def collecting(faults: list[Fault], subject: str) -> Iterator[None]:
    """Adds what the block refuses to `faults`, so that one run can name every mistake."""
    try:
        yield
    except Invalid as error:
        faults += [Fault(each.key, each.message, each.subject or subject) for each in error.faults]


def with_nearest(message: str, name: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    close = difflib.get_close_matches(name[:100], list(known), n=1, cutoff=cutoff)
    return suggesting(message, close[0]) if close else message


def suggesting(message: str, name: str) -> str:
    return _("%(fault)s Did you mean “%(name)s”?") % {"fault": message, "name": name}
