"""Whether an endpoint fits its tool's arguments and its service."""

from collections.abc import Iterator
from urllib.parse import parse_qsl

from django.utils.translation import gettext as _

from registry.definitions import addresses, headers
from registry.definitions.endpoints import Endpoint
from registry.definitions.services import ServiceDefinition
from registry.errors import Fault, invalid, with_nearest


def binding_faults(endpoint: Endpoint, arguments: list[str]) -> Iterator[Fault]:
    for name in endpoint.bind:
        if name not in arguments:
            yield Fault(f"endpoint.bind.{name}", with_nearest(_("There is no such parameter."), name, arguments))
    taken = fixed_destinations(endpoint)
    for argument in arguments:
        place, name = endpoint.destination(argument)
        key, destination = f"endpoint.bind.{argument}", comparable(place, name)
        if destination in taken:
            yield Fault(
                key, _("Something else is already sent as %(name)s in the %(place)s.") % {"name": name, "place": place}
            )
        taken.add(destination)
        if place == "path" and name not in endpoint.placeholders:
            yield Fault(key, _("The URL has no placeholder {%s}.") % name)
        if place == "header" and (reason := headers.refusal(name)):
            yield Fault(key, reason)
    for name in endpoint.placeholders:
        if ("path", name) not in taken:
            yield Fault(
                "endpoint.url", with_nearest(_("No parameter fills the placeholder {%s}.") % name, name, arguments)
            )
    if {"body", "body_root"} <= {place for place, _name in taken}:
        yield Fault("endpoint.bind", _("One parameter is the whole body, so no other can go in the body."))


def fixed_destinations(endpoint: Endpoint, service: ServiceDefinition | None = None) -> set[tuple[str, str]]:
    """What the definitions themselves send, and so no argument may."""
    query = parse_qsl(endpoint.url.partition("?")[2], keep_blank_values=True)
    fixed = {("query", name) for name, _value in query} | {comparable("header", name) for name in endpoint.headers}
    auth = service and service.auth
    return fixed | {comparable(auth.type, auth.name)} if auth and auth.name else fixed


def comparable(place: str, name: str) -> tuple[str, str]:
    return place, {"header": name.lower(), "body_root": ""}.get(place, name)


def on_service(endpoint: Endpoint, arguments: list[str], service: ServiceDefinition) -> Endpoint:
    """The endpoint with its service named, and its URL made relative to it where that is possible. Raises Invalid."""
    origin, url = addresses.split_origin(endpoint.url)
    if origin and addresses.origin_of(origin) != service.origin:
        raise invalid("endpoint.url", _("This address is not on the service “%s”. Give only the path.") % service.name)
    if origin:
        base = addresses.full_path(service.base_url, "").rstrip("/")
        url = url.removeprefix(base) if url.startswith((f"{base}/", f"{base}?")) else service.origin + url
    if not service.allows(addresses.full_path(service.base_url, url).partition("?")[0]):
        allowed = ", ".join(service.path_prefixes)
        raise invalid("endpoint.url", _("This service's tools may reach only paths under: %s") % allowed)
    sent = fixed_destinations(endpoint) | {comparable(*endpoint.destination(name)) for name in arguments}
    if service.auth and service.auth.name and comparable(service.auth.type, service.auth.name) in sent:
        raise invalid(
            "endpoint", _("“%s” carries the service's credential, so a tool cannot send it.") % service.auth.name
        )
    return Endpoint.parse(endpoint.dump() | {"service": service.name, "url": url})
