"""One runner for each kind of target.

Each is imported when first needed: drivers are optional and heavy, and a function's worker loads no Django.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gateway.runners.base import Runner
    from registry.catalog import LiveTool


def runner_for(tool: "LiveTool") -> "Runner":
    from gateway.runners.base import Unrunnable
    from gateway.runners.http import HttpRunner
    from registry import drivers

    definition, service = tool.definition, tool.service
    if definition.python:
        from gateway.runners.python.runner import PythonRunner

        return PythonRunner(definition.python)
    assert service, "Every other target has a service."
    if command := drivers.install_command(service.definition):
        return Unrunnable(f"The driver for this service is not installed. An operator must run: {command}.")
    if definition.sql:
        from gateway.runners.sql.runner import SqlRunner

        return SqlRunner(definition.sql, service)
    if definition.grpc:
        from gateway.runners.grpc.runner import GrpcRunner

        return GrpcRunner(definition.grpc, service)
    assert definition.endpoint, "A published tool has a target."
    return HttpRunner(definition.endpoint, service)
