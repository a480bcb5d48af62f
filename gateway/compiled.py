"""What the gateway derives from a tool, made once for each revision."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

from gateway.runners import runner_for
from gateway.runners.base import Runner
from reach.arguments import Schema
from registry.catalog import LiveTool


@dataclass(frozen=True)
class Compiled:
    runner: Runner
    returns: Schema | None
    # The declared schemas of injected arguments, which the model's schema leaves out.
    injected: Schema | None


_compiled: WeakKeyDictionary[LiveTool, Compiled] = WeakKeyDictionary()


def compiled(tool: LiveTool) -> Compiled:
    return _compiled.get(tool) or _compiled.setdefault(tool, _compile(tool))


def _compile(tool: LiveTool) -> Compiled:
    definition = tool.definition
    declared = {
        name: each for name, each in definition.parameters.get("properties", {}).items() if name in definition.inject
    }
    shared = {key: value for key, value in definition.parameters.items() if key in ("$defs", "definitions")}
    injected = Schema({"properties": declared, "additionalProperties": True} | shared) if declared else None
    return Compiled(runner_for(tool), Schema(definition.returns) if definition.returns else None, injected)
