"""Who may make which call. Listings, hints and execution all ask here."""

from typing import Any

from gateway.call import Call
from gateway.caller import Caller
from gateway.compiled import compiled
from gateway.envelope import Refused
from reach.arguments import BadArguments, fit
from registry import expressions
from registry.catalog import LiveTool
from registry.definitions import LEVELS, ToolDefinition


def visible_tools(caller: Caller) -> list[LiveTool]:
    """Granted, and not ruled out by level or role. Rules depend on arguments, so they hide nothing."""
    return [tool for tool in caller.agent.tools if not refusal(caller, tool.definition)]


def refusal(caller: Caller, tool: ToolDefinition) -> str | None:
    level, roles = caller.agent.definition.level, tool.permission.roles
    if LEVELS.index(level) < LEVELS.index(tool.level):
        return f"This tool needs the level {tool.level}, and this agent has {level}. Do not try it again."
    if roles and not any(role in roles for role in caller.roles):
        return f"This tool is only for the roles {', '.join(roles)}. Tell the user that they lack the permission."
    return None


def check_caller(call: Call) -> None:
    if reason := refusal(call.caller, call.definition):
        raise Refused("forbidden", reason)


def check_rules(call: Call) -> None:
    for rule in call.definition.permission.rules:
        allowed = expressions.verdict(rule.allow_if, call.variables)
        if allowed is None:
            unjudged = (
                "A rule of this tool could not be judged for these arguments and this user, so the call is refused."
            )
            raise Refused("forbidden", f"{unjudged} {rule.message}".strip())
        if not allowed:
            raise Refused("forbidden", rule.message or "A rule of this tool does not allow this call.")


def injected(call: Call) -> dict[str, Any]:
    """The arguments that the server sets."""
    refused = Refused("forbidden", "This tool needs details of the end user that the application did not give.")
    try:
        values = {
            name: expressions.evaluate(source, call.caller.variables) for name, source in call.definition.inject.items()
        }
        if any(value is None or value == "" for value in values.values()):
            raise refused
        schema = compiled(call.tool).injected
        return fit(schema, values, read_only=False).arguments if schema else values
    except (expressions.Failed, BadArguments):
        raise refused from None
