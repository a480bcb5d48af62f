import json
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from registry import encryption
from registry.definitions import AgentDefinition, ServiceDefinition, ToolDefinition


@dataclass(eq=False)
class LiveService:
    id: int
    version: int
    definition: ServiceDefinition
    encrypted_secret: str = field(repr=False)

    @cached_property
    def secret(self) -> str:
        """Raises Undecryptable."""
        return encryption.decrypt(self.encrypted_secret)


@dataclass(eq=False)
class LiveTool:
    """One revision on one version of its service. The object is kept from catalogue to catalogue until either moves."""

    id: int
    name: str
    revision_id: int
    revision_number: int
    text: str = field(repr=False)
    service: LiveService | None

    @property
    def service_id(self) -> int | None:
        return self.service.id if self.service else None

    @cached_property
    def definition(self) -> ToolDefinition:
        return ToolDefinition.model_validate(json.loads(self.text))


@dataclass(eq=False)
class LiveAgent:
    id: int
    tenant_id: int
    tenant: str
    # Its `tools` and `services` are empty: grants are the ids below, which include those of its roles.
    definition: AgentDefinition
    tool_ids: set[int]
    service_ids: set[int]
    # Every enabled, published tool of the tenant, by name.
    tenant_tools: dict[str, LiveTool] = field(repr=False)

    @property
    def name(self) -> str:
        return self.definition.name

    def is_granted(self, tool: LiveTool) -> bool:
        return self.has_grant(tool.id, tool.service_id)

    def has_grant(self, tool_id: int | None, service_id: int | None) -> bool:
        return tool_id in self.tool_ids or service_id in self.service_ids

    def find(self, name: str) -> LiveTool | None:
        tool = self.tenant_tools.get(name)
        return tool if tool and self.is_granted(tool) else None

    @cached_property
    def tools(self) -> list[LiveTool]:
        return [tool for _, tool in sorted(self.tenant_tools.items()) if self.is_granted(tool)]

    @cached_property
    def sensitive_names(self) -> list[str]:
        """Every argument name that some tool of the tenant marks as sensitive."""
        return sorted({name for tool in self._tools_with("sensitive") for name in tool.definition.sensitive})

    @cached_property
    def services_with_cache(self) -> set[int | None]:
        return {tool.service_id for tool in self._tools_with("cache") if tool.definition.cache.seconds}

    def _tools_with(self, key: str) -> list[LiveTool]:
        """Searching the text spares parsing thousands of definitions that lack the key."""
        return [tool for tool in self.tenant_tools.values() if f'"{key}"' in tool.text]


@dataclass(frozen=True)
class LiveKey:
    digest: str
    kind: str
    account_id: int
    expires_at: datetime | None
    agent: LiveAgent | None


@dataclass(frozen=True)
class Catalog:
    generation: int
    services: dict[int, LiveService]
    tools: dict[int, dict[str, LiveTool]]  # by tenant id, then name
    agents: dict[int, LiveAgent]
    keys: dict[str, LiveKey]  # by digest
