"""A tool's parameters as its target declares them. Asking a server is slow: do it before a transaction begins."""

from collections.abc import Callable
from typing import Any

from registry.catalog import LiveService
from registry.definitions import ToolDefinition, placeholders
from registry.definitions.checks import checked_tool
from registry.definitions.targets import Query

Reader = Callable[[Any, LiveService | None], dict[str, Any]]


def _query_parameters(target: Query, service: LiveService | None) -> dict[str, Any]:
    """Their names only: SQL does not say what type they have."""
    assert service, "A query has a service."
    names = placeholders.names(target.query, service.definition.database.dialect)
    return {"type": "object", "properties": {name: {} for name in names}, "required": names}


# By the target's key. The gateway adds those that must reach the target. A reader raises Invalid.
READERS: dict[str, Reader] = {"sql": _query_parameters}


def with_parameters(tool: ToolDefinition, service: LiveService | None) -> ToolDefinition:
    parameters = READERS[tool.target_key](tool.target, service)
    return checked_tool(tool.dump() | {"enabled": tool.enabled, "parameters": parameters})
