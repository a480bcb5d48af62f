"""What became of one case."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from django.utils.translation import gettext as _

from gateway import discovery
from gateway.call import Asked, Call
from gateway.caller import Caller
from gateway.envelope import Refused
from gateway.pipeline import intake
from reach import strict_json
from reach.arguments import BadArguments, fit
from reach.formats import ProviderCall
from registry.definitions import ToolDefinition
from registry.definitions.cases import Case

Outcome = Literal["passed", "wrong_tool", "wrong_arguments", "no_call"]


@dataclass(frozen=True)
class Verdict:
    case: Case
    outcome: Outcome
    detail: str = ""


def by_search(caller: Caller, case: Case, top: int) -> Verdict:
    found = [tool.name for tool in discovery.search(caller, case.sentence, top).tools]
    if case.tool in found:
        return Verdict(case, "passed")
    return _other_tools(case, found) if found else _nothing(case)


def by_calls(caller: Caller, case: Case, made: list[ProviderCall]) -> Verdict:
    """Names and arguments are read and repaired as in a real call, so only what would go wrong there counts."""
    if not made:
        return _nothing(case) if case.tool else Verdict(case, "passed")
    calls = [Call(caller, Asked(each.name, each.arguments), name=each.name) for each in made]
    for call in calls:
        with suppress(Refused):
            intake.find_tool(call)
    if any(call.name != case.tool for call in calls):
        return _other_tools(case, [call.name or "" for call in calls])
    if len(calls) > 1:
        return Verdict(case, "wrong_arguments", _("It was called %d times.") % len(calls))
    fault = made[0].unreadable or _argument_fault(calls[0], case)
    return Verdict(case, "wrong_arguments", fault) if fault else Verdict(case, "passed")


def _argument_fault(call: Call, case: Case) -> str:
    tool = call.definition
    try:
        intake.parse(call)
        given = fit(tool.model_schema, call.model_arguments, read_only=tool.is_read).arguments
    except Refused as refusal:
        return str(refusal)
    except BadArguments as error:
        return " ".join(f"{each.field}: {each.message}" for each in error.problems)
    return " ".join(
        _("%(name)s: expected %(expected)s, got %(got)s.")
        % {"name": name, "expected": strict_json.dumps(expected), "got": strict_json.dumps(given.get(name))}
        for name, expected in case.arguments.items()
        if _meaning(tool, name, expected) != _meaning(tool, name, given.get(name))
    )


def _meaning(tool: ToolDefinition, name: str, value: Any) -> str:
    """Leaving an argument out means its default."""
    if value is None:
        parts = tool.model_schema.conjuncts(tool.model_schema.names.get(name))
        value = next((part["default"] for part in parts if "default" in part), None)
    return strict_json.canonical(value)


def _nothing(case: Case) -> Verdict:
    return Verdict(case, "no_call", _("Expected %s.") % case.tool)


def _other_tools(case: Case, names: list[str]) -> Verdict:
    sentence = _("Expected %(expected)s, got %(got)s.") if case.tool else _("Expected no call, got %(got)s.")
    return Verdict(case, "wrong_tool", sentence % {"expected": case.tool, "got": ", ".join(names)})
