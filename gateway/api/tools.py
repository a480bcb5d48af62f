from typing import Any

from pydantic import BaseModel
from rest_framework.request import Request
from rest_framework.response import Response

from gateway import policy
from gateway.api.description import CONTEXT_HEADERS, described
from gateway.api.errors import bad_request
from gateway.api.views import KeyedView
from registry.definitions import ToolDefinition


class ListedTool(BaseModel):
    name: str
    description: str
    parameters: dict[str, Any]
    enabled: bool
    returns: dict[str, Any] | None = None


class ToolList(BaseModel):
    tools: list[ListedTool]


class ToolsView(KeyedView):
    @described("list_tools", "List the tools that this caller may call", ToolList, parameters=CONTEXT_HEADERS)
    def get(self, request: Request) -> Response:
        if "format" in request.query_params:
            raise bad_request("There is no such format.", "unknown_format")
        return Response({"tools": [listed(tool.definition) for tool in policy.visible_tools(self.caller())]})


def listed(tool: ToolDefinition) -> dict[str, Any]:
    shown = {"name": tool.name, "description": tool.description, "parameters": tool.model_parameters, "enabled": True}
    return shown | {"returns": tool.returns} if tool.returns else shown
