"""Turns the arguments a model wrote into ones that fit a tool's schema, or says what is wrong with them."""

from dataclasses import dataclass
from itertools import islice
from typing import Any

from reach.arguments import budget
from reach.arguments.patterns import TooSlow
from reach.arguments.problems import Problem, dotted, explain, too_slow, unknown_argument, unsendable
from reach.arguments.repair import Repair, Repairer
from reach.arguments.schema import Schema

__all__ = ["BadArguments", "Fitted", "Problem", "Repair", "Schema", "fit"]

MAX_PROBLEMS = 50
MAX_REPAIRS_LISTED = 100


class BadArguments(ValueError):
    def __init__(self, problems: list[Problem]) -> None:
        self.problems = list(dict.fromkeys(problems))[:MAX_PROBLEMS]
        listed = " ".join(f"{each.field}: {each.message}" if each.field else each.message for each in self.problems)
        super().__init__(f"Correct the arguments and call again. {listed}")


@dataclass(frozen=True)
class Fitted:
    arguments: dict[str, Any]
    repairs: list[Repair]
    dropped: list[str]


def fit(schema: Schema, given: dict[str, Any], *, read_only: bool) -> Fitted:
    """Raises BadArguments. `given` is not changed."""
    try:
        with budget.limited():
            return _fit(schema, given, read_only)
    except TooSlow as error:
        raise BadArguments([too_slow(error, given)]) from None
    except (budget.Exhausted, RecursionError):
        advice = "The arguments take too long to check. Send fewer or simpler values, each of its declared type."
        raise BadArguments([Problem("", advice)]) from None


def _fit(schema: Schema, given: dict[str, Any], read_only: bool) -> Fitted:
    undeclared = schema.undeclared(given)
    arguments = dict(given)
    for name in undeclared:
        del arguments[name]
    problems = [] if read_only else [unknown_argument((), name, schema.names) for name in undeclared[:MAX_PROBLEMS]]
    repairer = Repairer(schema, read_only=read_only)
    if not schema.accepts(arguments):
        arguments = repairer.repair(arguments, schema.root)
        problems += explain(schema, arguments, MAX_PROBLEMS)
    if problems := problems + list(islice(unsendable(arguments), MAX_PROBLEMS)):
        raise BadArguments(problems)
    return Fitted(arguments, _shortened(repairer.repairs), [dotted([name]) for name in undeclared])


def _shortened(repairs: list[Repair]) -> list[Repair]:
    """They go into every reply and audit row."""
    more = len(repairs) - MAX_REPAIRS_LISTED
    return [*repairs[:MAX_REPAIRS_LISTED], Repair("", f"and {more} more")] if more > 0 else repairs
