"""A pasted cURL command becomes a draft."""

from dataclasses import dataclass

from django.utils.translation import gettext as _

from registry.actions.base import Actor, changing
from registry.actions.imports import http_services
from registry.actions.publishing import add_tool
from registry.definitions import addresses
from registry.definitions.checks import checked_tool
from registry.errors import invalid
from registry.importers import names
from registry.importers.curl.options import Command, read_command
from registry.importers.curl.tools import Drafter, address_of
from registry.models import Service, Tool


@dataclass(frozen=True)
class Pasted:
    tool: Tool
    notes: list[str]


@changing()
def draft_from_curl(actor: Actor, text: str, *, service: str = "", name: str = "", description: str = "") -> Pasted:
    """With no service named, it uses the one that the command's address is on. Raises Invalid."""
    command = read_command(text)
    drafted = Drafter(command, _service(actor, command, service).definition).draft()
    taken = set(Tool.objects.filter(tenant=actor.tenant).values_list("name", flat=True))
    document = drafted.document | {"name": name or names.unused(drafted.document["name"], taken)}
    document["description"] = description or document["description"]
    return Pasted(add_tool(actor, checked_tool(document), publish=False), drafted.notes)


def _service(actor: Actor, command: Command, name: str) -> Service:
    usable = http_services(actor)
    if name:
        if not (named := [each for each in usable if each.name == name]):
            raise invalid("service", _("“%s” is not an HTTP service that you may build on.") % name)
        return named[0]
    origin, rest = address_of(command)
    if not origin:
        raise invalid("service", _("The command's address starts with a variable. Choose its service."))

    def fit(service: Service) -> int:
        base = addresses.full_path(service.definition.base_url, "").rstrip("/")
        return len(base) if addresses.is_under(rest.partition("?")[0], base) else -1

    if not (found := sorted((each for each in usable if each.definition.origin == origin), key=fit, reverse=True)):
        message = _("None of your services is at %s. Choose the one to use, or ask an operator to add it.")
        raise invalid("service", message % origin)
    if found[1:] and fit(found[0]) == fit(found[1]):
        raise invalid("service", _("Several services are at this address. Choose one."))
    return found[0]
