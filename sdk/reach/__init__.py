"""The Agent-Reach SDK. Only the names exported here are public."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from reach.tools.functions import reach_tool
    from reach.tools.http import HTTPTool
    from reach.tools.registry import ToolRegistry
    from reach.tools.spec import CallContext, ToolSpec

__all__ = ["CallContext", "HTTPTool", "ToolRegistry", "ToolSpec", "reach_tool"]

# Loaded at first use: the server and its worker processes import this package for one part of it.
_HOMES = {
    "CallContext": "tools.spec",
    "HTTPTool": "tools.http",
    "ToolRegistry": "tools.registry",
    "ToolSpec": "tools.spec",
    "reach_tool": "tools.functions",
}


def _load(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'reach' has no attribute {name!r}")
    return getattr(import_module(f"reach.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:
    __getattr__ = _load
