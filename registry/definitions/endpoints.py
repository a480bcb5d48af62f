"""A tool's HTTP target."""

import zoneinfo
from functools import cached_property
from typing import Annotated, Any, Literal

from django.utils.translation import gettext as _
from pydantic import BeforeValidator, Field, field_validator

from registry.definitions import addresses, headers
from registry.definitions.base import Label, Part, Positive, Text, rename

Place = Literal["path", "query", "header", "body", "body_root"]
Method = Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"]

MAX_TIMEOUT_MS = 600_000
UNIX_FORMATS = ("unix_seconds", "unix_ms")


class Target(Part):
    """What every kind of target has."""

    timeout_ms: Annotated[Positive, Field(le=MAX_TIMEOUT_MS)] = 10_000

    @property
    def reads_by_default(self) -> bool:
        return False


class Binding(Part):
    place: Place | None = Field(None, alias="in")
    name: Text = ""
    explode: bool = True
    format: str = ""
    timezone: str = "UTC"

    @field_validator("format")
    @classmethod
    def _known_format(cls, form: str) -> str:
        if form and form not in UNIX_FORMATS and "%" not in form:
            raise ValueError(_("Give unix_seconds, unix_ms or a strftime pattern such as %s.") % "%Y%m%d")
        return form

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, zone: str) -> str:
        try:
            zoneinfo.ZoneInfo(zone)
        except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(_("Give a time zone such as Asia/Shanghai.")) from None
        return zone


def _upper(value: Any) -> Any:
    return value.strip().upper() if isinstance(value, str) else value


class Endpoint(Target):
    service: Label | None = None
    method: Annotated[Method, BeforeValidator(_upper)]
    url: str
    body: Literal["json", "form", "multipart"] = "json"
    headers: dict[str, Text] = {}
    bind: dict[str, Binding] = {}

    @classmethod
    def respell(cls, given: dict[str, Any]) -> dict[str, Any]:
        rename(given, "auth", "service")
        return {"method": "GET"} | given

    @field_validator("url")
    @classmethod
    def _valid_url(cls, url: str) -> str:
        origin, rest = addresses.split_origin(url.strip())
        if origin:
            addresses.checked_http_url(origin)
        if not rest.startswith(("/", "?")):
            rest = f"/{rest}"
        bare = addresses.PLACEHOLDER.sub("x", rest)
        if not bare.isprintable() or set(bare) & set("{}#\\") or addresses.has_dot_segment(bare.partition("?")[0]):
            raise ValueError(
                _("Give a path such as /orders/{order_id}, with matching braces and no #, \\ or .. in it.")
            )
        return origin + rest

    @field_validator("headers")
    @classmethod
    def _valid_headers(cls, given: dict[str, str]) -> dict[str, str]:
        for name, value in given.items():
            if reason := headers.refusal(name):
                raise ValueError(reason)
            if not headers.is_value(value):
                raise ValueError(_("A header can hold only printable ASCII characters."))
        return {name: value.strip() for name, value in given.items()}

    @property
    def reads_by_default(self) -> bool:
        return self.method in ("GET", "HEAD")

    @cached_property
    def placeholders(self) -> list[str]:
        return addresses.PLACEHOLDER.findall(self.url)

    def binding(self, argument: str) -> Binding:
        return self.bind.get(argument) or _DEFAULT_BINDING

    def destination(self, argument: str) -> tuple[Place, str]:
        """Where an argument goes and under which name. "path" stands for any placeholder in the URL."""
        binding = self.binding(argument)
        name = binding.name or argument
        if binding.place:
            return binding.place, name
        if name in self.placeholders:
            return "path", name
        return "query" if self.method in ("GET", "HEAD", "DELETE") else "body", name


_DEFAULT_BINDING = Binding.model_construct()
