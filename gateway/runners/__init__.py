"""One runner for each kind of target."""

from gateway.runners.base import Runner
from gateway.runners.http import HttpRunner
from registry.catalog import LiveTool


def runner_for(tool: LiveTool) -> Runner:
    assert tool.definition.endpoint and tool.service, "A published tool has a target."
    return HttpRunner(tool.definition.endpoint, tool.service)
