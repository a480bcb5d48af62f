from typing import Literal

from pydantic import Field

from registry.definitions.base import Label, Level, Name, Part, Text
from registry.definitions.services import HttpUrl, RateLimit


class Grants(Part):
    name: Label
    tools: list[Name] = []
    services: list[Label] = []


class RoleDefinition(Grants):
    """Grants that every agent with this role shares."""


class Callback(Part):
    url: HttpUrl
    internal: bool = False
    secret: Text | None = Field(None, exclude=True, repr=False)


class AgentDefinition(Grants):
    level: Level = "read"
    roles: list[Label] = []
    user_roles: list[Label] = []
    discovery: Literal["all", "search"] = "all"
    pinned: list[Name] = []
    builtin_tools: bool = False
    rate_limit: RateLimit = RateLimit()
    callback: Callback | None = None
