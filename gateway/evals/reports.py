"""A run as it is saved, printed and compared with an earlier one."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, Self

from django.utils.translation import gettext as _
from pydantic import BaseModel

from gateway.evals.judging import Outcome, Verdict


class Row(BaseModel):
    sentence: str
    tool: str | None
    tags: list[str]
    outcome: Outcome
    detail: str


class Run(BaseModel):
    against: Literal["search", "model"]
    model: str | None = None
    # Whether embeddings took part in search.
    semantic: bool = False
    cases: list[Row]

    @staticmethod
    def rows(verdicts: list[Verdict]) -> list[Row]:
        return [
            Row(
                sentence=each.case.key,
                tool=each.case.tool,
                tags=each.case.tags,
                outcome=each.outcome,
                detail=each.detail,
            )
            for each in verdicts
        ]


@dataclass(frozen=True)
class Comparison:
    regressed: list[Row]
    fixed: int
    new: int
    gone: int

    @classmethod
    def of(cls, run: Run, baseline: Run) -> Self:
        """Case by case, so that one that was fixed cannot hide one that broke."""
        passed = {row.sentence: row.outcome == "passed" for row in baseline.cases}
        known = [row for row in run.cases if row.sentence in passed]
        return cls(
            regressed=[row for row in known if passed[row.sentence] and row.outcome != "passed"],
            fixed=sum(not passed[row.sentence] and row.outcome == "passed" for row in known),
            new=len(run.cases) - len(known),
            gone=len(passed) - len(known),
        )


def lines(run: Run) -> Iterator[str]:
    names = {"wrong_tool": _("wrong tool"), "wrong_arguments": _("wrong arguments"), "no_call": _("no call")}
    for row in run.cases:
        if row.outcome != "passed":
            yield f"{names[row.outcome]}: {_printable(row.sentence)}"
            yield f"    {_printable(row.detail)}"
    counts = Counter(row.outcome for row in run.cases)
    yield _(
        "%(passed)d of %(total)d passed. Wrong tool: %(wrong_tool)d. "
        "Wrong arguments: %(wrong_arguments)d. No call: %(no_call)d."
    ) % ({name: counts[name] for name in ("passed", *names)} | {"total": len(run.cases)})  # type: ignore[index]
    tagged = Counter(tag for row in run.cases for tag in row.tags)
    passed = Counter(tag for row in run.cases for tag in row.tags if row.outcome == "passed")
    for tag, total in sorted(tagged.items()):
        yield f"    {tag}: {passed[tag]}/{total}"


def compared(comparison: Comparison) -> Iterator[str]:
    counts = vars(comparison) | {"regressed": len(comparison.regressed)}
    yield _("Since the baseline: %(regressed)d regressed, %(fixed)d fixed, %(new)d new, %(gone)d gone.") % counts
    for row in comparison.regressed:
        yield "    " + _("Regressed: %s") % _printable(row.sentence)


def _printable(text: str) -> str:
    """A model's words must not steer the terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text[:500])
