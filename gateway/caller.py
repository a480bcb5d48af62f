"""Who is calling. All of it comes from the key and the host application, none from the model."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from audit.ids import new_id
from registry.catalog import LiveAgent


@dataclass(frozen=True)
class Caller:
    agent: LiveAgent
    user_id: str = ""
    session_id: str = ""
    # As the host application gave them; `roles` are those that count.
    claimed_roles: tuple[str, ...] = ()
    attributes: dict[str, Any] = field(default_factory=dict)
    request_id: str = field(default_factory=new_id)
    traceparent: str = ""
    # The entry point, for the audit.
    via: str = "execute"
    key_digest: str = ""
    # Set when a person tries a tool in the admin.
    person_id: int | None = None

    @cached_property
    def roles(self) -> list[str]:
        agent = self.agent.definition
        return [role for role in self.claimed_roles if role in agent.user_roles] if self.user_id else agent.roles

    @cached_property
    def variables(self) -> dict[str, Any]:
        """What expressions know of the caller. With no end user there is no `user.id`, so using it fails."""
        agent = self.agent.definition
        return {
            "user": {"roles": self.roles, "attributes": self.attributes}
            | ({"id": self.user_id} if self.user_id else {}),
            "agent": {"name": agent.name, "level": agent.level, "roles": agent.roles},
            "tenant": self.agent.tenant,
        }

    @property
    def audit_columns(self) -> dict[str, Any]:
        return {
            "tenant": self.agent.tenant,
            "agent": self.agent.name,
            "user_id": self.user_id,
            "session_id": self.session_id,
            "request_id": self.request_id,
        }
