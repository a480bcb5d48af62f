"""A file of definitions, as `apply` takes it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from django.utils.translation import gettext as _

from registry.definitions.agents import AgentDefinition, RoleDefinition
from registry.definitions.base import Label, Part
from registry.definitions.checks import checked_tool
from registry.definitions.services import ServiceDefinition
from registry.definitions.tools import ToolDefinition
from registry.errors import Fault, collecting, invalid, refuse_any

D = TypeVar("D", ServiceDefinition, ToolDefinition, RoleDefinition, AgentDefinition)

DEFAULT_TENANT = "default"


class _Sections(Part):
    tenant: Label = DEFAULT_TENANT
    services: list[Any] | None = None
    tools: list[Any] | None = None
    roles: list[Any] | None = None
    agents: list[Any] | None = None


@dataclass(frozen=True)
class Document:
    tenant: str
    services: list[ServiceDefinition]
    tools: list[ToolDefinition]
    roles: list[RoleDefinition]
    agents: list[AgentDefinition]


def parse_document(given: Any, environment: Mapping[str, str], *, strict: bool = False) -> Document:
    """Raises Invalid with the faults of every object in it."""
    if not given or not isinstance(given, dict | list):
        raise invalid("", _("The file defines nothing. Give services, tools or agents."))
    if isinstance(given, list):
        given = {"tools": given}
    elif given.keys() & {"name", "tool_name"}:
        given = {"tools": [given]}
    sections = _Sections.parse(given)
    faults: list[Fault] = []

    def service(each: Any) -> ServiceDefinition:
        return ServiceDefinition.parse(
            _with_secret(_from_environment(each, "base_url", environment), "auth", environment)
        )

    def agent(each: Any) -> AgentDefinition:
        return AgentDefinition.parse(_with_secret(each, "callback", environment))

    document = Document(
        sections.tenant,
        _each("services", sections.services, service, faults),
        _each("tools", sections.tools, partial(checked_tool, strict=strict), faults),
        _each("roles", sections.roles, RoleDefinition.parse, faults),
        _each("agents", sections.agents, agent, faults),
    )
    refuse_any(faults)
    return document


def subject(section: str, name: object) -> str:
    return f"{section}[{name}]"


def _each(section: str, items: list[Any] | None, parse: Callable[[Any], D], faults: list[Fault]) -> list[D]:
    parsed: dict[str, D] = {}
    for index, item in enumerate(items or ()):
        name = (item.get("name") or item.get("tool_name")) if isinstance(item, dict) else None
        with collecting(faults, subject(section, name or index)):
            definition = parse(item)
            if definition.name in parsed:
                raise invalid("name", _("This name is used twice in the file."))
            parsed[definition.name] = definition
    return list(parsed.values())


def _with_secret(given: Any, key: str, environment: Mapping[str, str]) -> Any:
    if not isinstance(given, dict) or key not in given:
        return given
    return given | {key: _from_environment(given[key], "secret", environment)}


def _from_environment(given: Any, key: str, environment: Mapping[str, str]) -> Any:
    pointer = f"{key}_env"
    if not isinstance(given, dict) or pointer not in given:
        return given
    if key in given:
        raise invalid(pointer, _("This is another spelling of “%s”. Give only one of them.") % key)
    if not (value := environment.get(str(given[pointer]))):
        raise invalid(pointer, _("The environment variable %s is not set.") % given[pointer])
    return {name: item for name, item in given.items() if name != pointer} | {key: value}
