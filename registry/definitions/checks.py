"""What makes a well-shaped tool unusable, or worth a warning. Run when it is saved, not when it is loaded."""

from collections.abc import Iterator
from typing import Any

import jmespath
from django.utils.translation import gettext as _
from jmespath.exceptions import JMESPathError

from reach.arguments.schema import subschemas
from registry import expressions, wording
from registry.definitions.endpoint_checks import binding_faults
from registry.definitions.schema_checks import parameter_warnings, schema_faults
from registry.definitions.target_checks import query_warnings
from registry.definitions.tools import ToolDefinition
from registry.errors import Fault, refuse_any, with_nearest
from registry.expressions import CALL_VARIABLES


def checked_tool(given: Any, *, strict: bool = False) -> ToolDefinition:
    """Raises Invalid. With `strict`, a warning is a refusal."""
    tool = ToolDefinition.parse(given)
    refuse_any([*schema_faults(tool.parameters, "parameters"), *schema_faults(tool.returns or {}, "returns")])
    bindings = binding_faults(tool.endpoint, tool.argument_names) if tool.endpoint else ()
    refuse_any([*bindings, *_expression_faults(tool), *_name_faults(tool), *_guard_faults(tool)])
    if strict:
        refuse_any(warnings(tool))
    return tool


def warnings(tool: ToolDefinition) -> list[Fault]:
    unused = query_warnings(tool.sql, tool.argument_names) if tool.sql else ()
    return [*parameter_warnings(tool.model_schema), *unused]


def _expression_faults(tool: ToolDefinition) -> Iterator[Fault]:
    names = None if tool.model_schema.speaks_of_others or tool.awaits_parameters else tool.argument_names
    for key, source, variables in _expressions(tool):
        yield from (Fault(key, message) for message in expressions.mistakes(source, variables, names))
    for key in ("select", "summary"):
        try:
            jmespath.compile(getattr(tool.response, key) or "@")
        except (JMESPathError, RecursionError):
            yield Fault(f"response.{key}", _("This is not a valid JMESPath expression."))


def _expressions(tool: ToolDefinition) -> Iterator[tuple[str, str, tuple[str, ...]]]:
    with_reply = (*CALL_VARIABLES, "body", "data")
    for name, source in tool.inject.items():
        yield f"inject.{name}", source, ("user", "agent", "tenant")
    for index, rule in enumerate(tool.permission.rules):
        yield f"permission.rules.{index}.allow_if", rule.allow_if, CALL_VARIABLES
    for key, lookup in tool.lookups.items():
        for name, source in lookup.arguments.items():
            yield f"{key}.arguments.{name}", source, CALL_VARIABLES
    for index, check in enumerate(tool.checks):
        if check.exists_if:
            yield f"checks.{index}.exists_if", check.exists_if, with_reply
    if isinstance(tool.confirmation_required, str):
        yield "confirmation_required", tool.confirmation_required, CALL_VARIABLES
    if tool.cache.key_by:
        yield "cache.key_by", tool.cache.key_by, CALL_VARIABLES
    if tool.response.success_if:
        yield "response.success_if", tool.response.success_if, with_reply


def _name_faults(tool: ToolDefinition) -> Iterator[Fault]:
    """A misspelt name would switch a guard off without a word."""
    if tool.model_schema.speaks_of_others or tool.awaits_parameters:
        return
    named = [(f"checks.{index}.argument", check.argument) for index, check in enumerate(tool.checks)]
    named += [("approval.impact", name) for name in wording.placeholders(tool.approval.impact)]
    known = tool.argument_names
    nested = {name for node in subschemas(tool.parameters) for name in node.get("properties", ())}
    for key, name in named + [("sensitive", name) for name in tool.sensitive if name not in nested]:
        if name not in known and name.partition(".")[0] not in known:
            yield Fault(key, with_nearest(_("There is no parameter “%s”.") % name, name, known))


def _guard_faults(tool: ToolDefinition) -> Iterator[Fault]:
    if tool.cache.seconds and not tool.is_read:
        yield Fault("cache", _("Only a read-only tool can be cached."))
    for key, lookup in tool.lookups.items():
        if lookup.tool == tool.name:
            yield Fault(f"{key}.tool", _("A tool cannot look itself up."))
    for name in tool.inject.keys() & tool.model_schema.names.keys():
        yield Fault(f"inject.{name}", _("An injected parameter can be declared only directly under “properties”."))
