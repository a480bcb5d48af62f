"""What a service, a tool and an agent may say. Every way into the registry parses and checks them here."""

from registry.definitions.agents import AgentDefinition, RoleDefinition
from registry.definitions.base import LEVELS, Level
from registry.definitions.services import ServiceDefinition
from registry.definitions.tools import ToolDefinition

__all__ = ["LEVELS", "AgentDefinition", "Level", "RoleDefinition", "ServiceDefinition", "ToolDefinition"]
