"""The values of one request, gathered into a tool's flat list of arguments."""

from dataclasses import dataclass, field
from typing import Any

from django.utils.translation import gettext as _

from registry.definitions import ToolDefinition
from registry.definitions.endpoint_checks import comparable
from registry.definitions.endpoints import Place
from registry.errors import invalid
from registry.importers.names import unused

MAX_ARGUMENTS = 500

Document = dict[str, Any]


@dataclass
class Argument:
    place: Place
    sent_as: str
    schema: Any
    required: bool = False
    explode: bool = True
    sensitive: bool = False


@dataclass
class Request:
    method: str
    url: str
    body: str = "json"
    headers: dict[str, str] = field(default_factory=dict)
    arguments: dict[tuple[str, str], Argument] = field(default_factory=dict)
    # What the person should know was left out or changed.
    notes: list[str] = field(default_factory=list)

    def add(self, argument: Argument) -> None:
        self.arguments[comparable(argument.place, argument.sent_as)] = argument
        if len(self.arguments) > MAX_ARGUMENTS:
            raise invalid("", _("It has more than %d parameters.") % MAX_ARGUMENTS)

    def as_tool(self, service: str, earlier: ToolDefinition | None = None) -> Document:
        """Without a name or description. Arguments keep the names that they have in `earlier`."""
        named = self._named(earlier)
        parameters: Document = {"type": "object", "properties": {name: each.schema for name, each in named.items()}}
        if required := [name for name, each in named.items() if each.required]:
            parameters["required"] = required
        bind = {name: binding for name, each in named.items() if (binding := self._binding(name, each))}
        endpoint = {"service": service, "method": self.method, "url": self.url, "body": self.body}
        return {
            "parameters": parameters,
            "endpoint": endpoint | {"headers": self.headers, "bind": bind},
            "sensitive": [name for name, each in named.items() if each.sensitive],
        }

    def _named(self, earlier: ToolDefinition | None) -> dict[str, Argument]:
        known = {}
        if earlier and earlier.endpoint:
            known = {comparable(*earlier.endpoint.destination(name)): name for name in earlier.argument_names}
        names = {key: known[key] for key in self.arguments if key in known}
        taken = set(names.values())
        # Whatever can have its own name gets it before any other is renamed.
        for clashing in (False, True):
            for key, each in self.arguments.items():
                if key not in names and (clashing or each.sent_as not in taken):
                    prefixed = f"{each.place.removesuffix('_root')}_{each.sent_as}"
                    names[key] = unused(prefixed, taken) if clashing else each.sent_as
                    taken.add(names[key])
        return {names[key]: each for key, each in self.arguments.items()}

    def _binding(self, name: str, argument: Argument) -> Document:
        """Only what differs from where an argument goes by itself."""
        usual = "query" if self.method in ("GET", "HEAD", "DELETE") else "body"
        binding: Document = {}
        if argument.place != ("path" if f"{{{argument.sent_as}}}" in self.url else usual):
            binding["in"] = argument.place
        if name != argument.sent_as and argument.place != "body_root":
            binding["name"] = argument.sent_as
        return binding if argument.explode else binding | {"explode": False}
