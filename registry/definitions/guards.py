"""The parts of a tool that guard or shape its calls."""

from typing import Annotated, Literal, Self

from django.utils.translation import gettext as _
from pydantic import Field, model_validator

from registry.definitions.base import KeyFaults, Label, Level, Name, Part, Positive, Seconds, Text, Words
from registry.definitions.services import RateLimit
from registry.errors import Fault


class Rule(Part):
    allow_if: Words
    message: Text = ""


class Permission(Part):
    level: Level | None = None
    roles: list[Label] = []
    rules: list[Rule] = []


class Lookup(Part):
    """A call to a read-only tool; each argument is an expression."""

    tool: Name
    arguments: dict[str, Words] = {}


class Check(Lookup):
    argument: Words
    exists_if: Text = ""
    message: Text = ""


class Approval(Part):
    by: Literal["reviewer", "user"] = "reviewer"
    reviewers: list[Label] = []
    quorum: Positive = 1
    expires_seconds: Seconds = 3600
    preview: Lookup | None = None
    impact: Text = ""

    @model_validator(mode="after")
    def _one_end_user(self) -> Self:
        if self.by == "user" and (self.reviewers or self.quorum > 1):
            raise KeyFaults(Fault("by", _("When the end user confirms, there are no reviewers and no quorum.")))
        return self


class ToolRateLimit(RateLimit):
    per_user: Positive | None = None
    per_session: Positive | None = None


class Cache(Part):
    enabled: bool | None = None
    ttl: Seconds | None = None
    shared: bool = False
    key_by: Text = ""

    @property
    def seconds(self) -> float:
        """0 if it is off."""
        return 0 if self.enabled is False else self.ttl or (60 if self.enabled else 0)


class Response(Part):
    success_if: Text = ""
    select: Text = ""
    summary: Text = ""
    mask: list[Words] = []
    max_items: Positive = 20
    max_chars: Annotated[Positive, Field(ge=50)] = 4000
