from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Risk:
    """Fine for some deployments."""

    subject: str
    sentence: str


class Problem(Risk):
    """Something does not work, or is unsafe anywhere."""


Findings = Iterator[Risk]
