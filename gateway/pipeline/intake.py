"""From what was asked to a known tool with arguments that can be sent."""

import difflib
import heapq

from django.conf import settings

from gateway import builtin_tools, policy
from gateway.call import Call
from gateway.compiled import compiled
from gateway.envelope import Refused
from reach import model_output
from reach.arguments import BadArguments, fit
from reach.formats.aliases import with_real_names

MAX_SUGGESTIONS = 20
MAX_NAME_CHARS = 200


def parse(call: Call) -> None:
    try:
        _read(call)
        builtin_tools.unwrap(call)
    except model_output.Unreadable as error:
        raise Refused("parse_error", str(error)) from None


def _read(call: Call) -> None:
    asked, depth = call.asked, settings.REACH_MAX_JSON_DEPTH
    if asked.model_output is None:
        call.name = (asked.name or "")[:MAX_NAME_CHARS]
        call.arguments = model_output.read_arguments(asked.arguments, depth)
        return
    first, *others = model_output.read_calls(asked.model_output, depth)
    if others:
        raise Refused(
            "parse_error", f"The output holds {len(others) + 1} calls, and none was run. Make one call at a time."
        )
    call.name, call.arguments = first.name[:MAX_NAME_CHARS], first.arguments


def find_tool(call: Call) -> None:
    name = call.name or ""
    call.found = next(filter(None, map(call.caller.agent.find, model_output.names_to_try(name))), None)
    if not call.found:
        nearest = _nearest(name, [tool.name for tool in policy.visible_tools(call.caller)])
        advice = "Use one of available_tools, or answer without a tool." if nearest else "No tools are available."
        raise Refused("tool_not_found", f"There is no tool with this name. {advice}", available_tools=nearest)
    call.name = call.found.name
    try:
        call.arguments = with_real_names(call.definition.model_schema, call.arguments)
    except BadArguments as error:
        raise Refused.for_arguments(error) from None


def fit_arguments(call: Call) -> None:
    """Injects, repairs and validates, and prepares the request."""
    definition = call.definition
    injected = policy.injected(call) if definition.inject else {}
    given = {name: value for name, value in call.arguments.items() if name not in injected}
    overruled = [name for name in injected if name in call.arguments]
    try:
        fitted = fit(definition.model_schema, given, read_only=definition.is_read)
        call.arguments, call.repairs, call.dropped = (
            fitted.arguments | injected,
            fitted.repairs,
            overruled + fitted.dropped,
        )
        call.prepared = compiled(call.tool).runner.prepare(call.arguments)
    except BadArguments as error:
        if any(problem.field in injected for problem in error.problems):
            raise Refused(
                "forbidden", "The details of the end user that the application gave cannot be sent."
            ) from None
        raise Refused.for_arguments(error) from None


def _nearest(name: str, names: list[str]) -> list[str]:
    """Shared pairs of letters choose a shortlist cheaply; difflib, which is slow, orders it."""
    wanted = name[-64:].lower()
    pairs = {wanted[index : index + 2] for index in range(len(wanted) - 1)}
    shortlist = heapq.nlargest(
        2 * MAX_SUGGESTIONS,
        names,
        key=lambda each: sum(pair in each.lower() for pair in pairs) / (len(each) + len(wanted)),
    )
    return sorted(shortlist, key=lambda each: -difflib.SequenceMatcher(None, wanted, each.lower()).ratio())[
        :MAX_SUGGESTIONS
    ]
