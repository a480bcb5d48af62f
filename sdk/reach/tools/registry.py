from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from reach.tools.functions import spec_of
from reach.tools.spec import ToolSpec

if TYPE_CHECKING:
    from reach.client import Client


class ToolRegistry:
    """Tools by name. Iterating gives every ToolSpec, in the order they were registered."""

    def __init__(self) -> None:
        self._tools: dict[str, ToolSpec] = {}

    def register(self, tool: ToolSpec | Callable[..., Any]) -> ToolSpec:
        spec = spec_of(tool)
        if spec.name in self._tools:
            raise ValueError(f"A tool named {spec.name} is registered already.")
        self._tools[spec.name] = spec
        return spec

    def get(self, name: str) -> ToolSpec | None:
        return self._tools.get(name)

    def list_specs(self) -> list[dict[str, Any]]:
        """The enabled tools, as `GET /reach/tools` lists a gateway's."""
        return [
            {"name": spec.name, "description": spec.description, "parameters": spec.parameters, "enabled": True}
            for spec in self
            if spec.enabled
        ]

    def publish(self, gateway: "Client", *, internal: bool = False) -> dict[str, str]:
        """Publishes the HTTP tools, with a client that holds a person's key. Gives each one's state, by name.

        `internal` lets the services that this creates have private addresses.
        """
        from reach.tools.publishing import publish

        return publish(self, gateway, internal)

    def __iter__(self) -> Iterator[ToolSpec]:
        return iter(self._tools.values())
