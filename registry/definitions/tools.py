from functools import cached_property
from typing import Annotated, Any, Self

from django.utils.translation import gettext as _
from pydantic import Field, field_validator, model_validator

from reach.arguments import Schema
from registry.definitions.base import Count, KeyFaults, Level, Name, Part, Positive, Text, Words, rename
from registry.definitions.endpoints import Endpoint, Target
from registry.definitions.guards import Approval, Cache, Check, Lookup, Permission, Response, ToolRateLimit
from registry.definitions.targets import Function, Procedure, Query
from registry.errors import Fault

TARGET_KEYS = ("endpoint", "python", "sql", "grpc")
_NO_PARAMETERS: dict[str, Any] = {"type": "object", "properties": {}}


class ToolDefinition(Part):
    name: Name
    description: Words
    parameters: dict[str, Any] = _NO_PARAMETERS
    returns: dict[str, Any] | None = None
    errors: dict[Text, Words] = {}
    # A switch on the tool, not part of any revision.
    enabled: bool = Field(True, exclude=True)
    keywords: list[Words] = []
    endpoint: Endpoint | None = None
    python: Function | None = None
    sql: Query | None = None
    grpc: Procedure | None = None
    inject: dict[str, Words] = {}
    read_only: bool | None = None
    is_idempotent: bool | None = None
    retries: Annotated[Count, Field(le=10)] = 2
    dedupe_seconds: Count = 60
    permission: Permission = Permission()
    checks: list[Check] = []
    confirmation_required: bool | str = False
    approval: Approval = Approval()
    rate_limit: ToolRateLimit = ToolRateLimit()
    max_concurrency: Positive | None = None
    cache: Cache = Cache()
    response: Response = Response()
    sensitive: list[Words] = []
    natural_language_fallback: Text = ""
    fallback_text: Text = ""

    @classmethod
    def respell(cls, given: dict[str, Any]) -> dict[str, Any]:
        rename(given, "tool_name", "name")
        rename(given, "params_schema", "parameters")
        rename(given, "require_confirmation", "confirmation_required")
        if isinstance(permission := given.get("permission"), dict) and "rate_limit" in permission:
            given["permission"] = permission = dict(permission)
            per_minute, limits = permission.pop("rate_limit"), given.get("rate_limit", {})
            if not isinstance(limits, dict) or "max_calls_per_minute" in limits:
                raise KeyFaults(Fault("permission.rate_limit", _("Give the limit only once, under rate_limit.")))
            given["rate_limit"] = limits | {"max_calls_per_minute": per_minute}
        return given

    @field_validator("parameters")
    @classmethod
    def _an_object(cls, schema: dict[str, Any]) -> dict[str, Any]:
        if schema.get("type", "object") != "object":
            raise ValueError(_("Parameters are a JSON Schema of type object, with the arguments under “properties”."))
        return {"type": "object"} | schema

    @field_validator("confirmation_required")
    @classmethod
    def _switch_or_condition(cls, value: bool | str) -> bool | str:
        switches = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
        return switches.get(value.strip().lower(), value) if isinstance(value, str) else value

    @model_validator(mode="after")
    def _one_target(self) -> Self:
        if others := [key for key in TARGET_KEYS if getattr(self, key)][1:]:
            raise KeyFaults(Fault(others[0], _("A tool has one target, and this one has “%s”.") % self.target_key))
        return self

    @property
    def target(self) -> Target | None:
        return self.endpoint or self.python or self.sql or self.grpc

    @property
    def aim(self) -> dict[str, Any] | None:
        """What the target runs, without its limits."""
        return self.target.model_dump(exclude={"timeout_ms", "max_rows"}) if self.target else None

    @property
    def target_key(self) -> str:
        return next((key for key in TARGET_KEYS if getattr(self, key)), "")

    @property
    def awaits_parameters(self) -> bool:
        """A gRPC tool that says nothing of its parameters gets them from its request message when it is saved."""
        return bool(self.grpc) and _NO_PARAMETERS | self.parameters == _NO_PARAMETERS

    @property
    def service_name(self) -> str | None:
        return getattr(self.target, "service", None)

    @property
    def timeout_seconds(self) -> float:
        return (self.target or Target()).timeout_ms / 1000

    @cached_property
    def is_read(self) -> bool:
        return bool(self.target and self.target.reads_by_default) if self.read_only is None else self.read_only

    @property
    def may_repeat(self) -> bool:
        return self.is_read if self.is_idempotent is None else self.is_idempotent

    @property
    def level(self) -> Level:
        return self.permission.level or ("read" if self.is_read else "write")

    @property
    def lookups(self) -> dict[str, Lookup]:
        """The other tools that this one calls, by the key that names them."""
        found: dict[str, Lookup] = {f"checks.{index}": check for index, check in enumerate(self.checks)}
        return found | ({"approval.preview": self.approval.preview} if self.approval.preview else {})

    @cached_property
    def model_schema(self) -> Schema:
        return Schema(self.model_parameters)

    @cached_property
    def model_parameters(self) -> dict[str, Any]:
        """The schema that a model sees and must meet: without what the server injects."""
        shown: dict[str, Any] = {"properties": {}} | self.parameters
        if self.inject:
            shown["properties"] = {name: each for name, each in shown["properties"].items() if name not in self.inject}
            if "required" in shown:
                shown["required"] = [name for name in shown["required"] if name not in self.inject]
        return {"type": "object"} | shown

    @property
    def argument_names(self) -> list[str]:
        return list(dict.fromkeys([*self.model_schema.names, *self.inject]))
