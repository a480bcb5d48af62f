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
    pinned: list[Name] = []
    rate_limit: RateLimit = RateLimit()
    callback: Callback | None = None
