"""Turns the arguments a model wrote into ones that fit a tool's schema, or says what is wrong with them."""

from dataclasses import dataclass
from typing import Any

from reach.arguments import budget
from reach.arguments.problems import Problem, explain, unknown_argument, unsendable
from reach.arguments.repair import Repair, Repairer
from reach.arguments.schema import Schema

__all__ = ["BadArguments", "Fitted", "Problem", "Repair", "Schema", "fit"]

MAX_PROBLEMS = 50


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
    except (budget.Exhausted, RecursionError):
        raise BadArguments([Problem("", "The arguments take too long to check. Send simpler values.")]) from None


def _fit(schema: Schema, given: dict[str, Any], read_only: bool) -> Fitted:
    undeclared = schema.undeclared(given)
    arguments = dict(given)
    for name in undeclared:
        del arguments[name]
    problems = [] if read_only else [unknown_argument((), name, schema.names) for name in undeclared[:MAX_PROBLEMS]]
    if broken := list(unsendable(arguments)):
        raise BadArguments(problems + broken)
    repairer = Repairer(schema, read_only=read_only)
    if not schema.accepts(arguments):
        arguments = repairer.repair(arguments, schema.root)
        problems += explain(schema, arguments, MAX_PROBLEMS) + list(unsendable(arguments))
    if problems:
        raise BadArguments(problems)
    return Fitted(arguments, repairer.repairs, undeclared)
