"""Places a call's arguments in an HTTP request, as the endpoint binds them."""

import hashlib
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, urlencode

import httpx

from gateway.runners.http.values import Unsendable, adapted, as_pairs, as_text, joined
from reach import strict_json
from reach.arguments import BadArguments, Problem
from registry.definitions import ServiceDefinition, addresses, headers
from registry.definitions.endpoint_checks import comparable, fixed_destinations
from registry.definitions.endpoints import Endpoint

MAX_URL_CHARS = 60_000
_URL_SYNTAX = "/?&=%:@!$'()*+,;[]{}~"


@dataclass(frozen=True)
class Parts:
    method: str
    target: str  # path and query, escaped
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes | None = None


@dataclass
class _Placed:
    headers: dict[str, str]
    slots: dict[str, str] = field(default_factory=dict)
    query: list[tuple[str, str]] = field(default_factory=list)
    body: Any = field(default_factory=dict)
    has_body: bool = False


def with_query(target: str, pairs: list[tuple[str, str]]) -> str:
    if not pairs:
        return target
    return f"{target}{'&' if '?' in target else '?'}{urlencode(pairs, quote_via=quote)}"


class RequestBuilder:
    def __init__(self, endpoint: Endpoint, service: ServiceDefinition) -> None:
        self._endpoint = endpoint
        path, _, query = addresses.full_path(service.base_url, endpoint.url).partition("?")
        self._segments = [_template(segment) for segment in path.split("/")]
        self._query = [_template(pair) for pair in query.split("&") if pair]
        self._argument_at = {comparable(*endpoint.destination(name)): name for name in endpoint.bind}
        self._fixed = fixed_destinations(endpoint, service)

    def build(self, arguments: dict[str, Any]) -> Parts:
        placed, problems = _Placed(dict(self._endpoint.headers)), []
        for name, value in arguments.items():
            try:
                self._place(placed, name, value)
            except Unsendable as error:
                problems.append(Problem(name, str(error)))
        reported = {problem.field for problem in problems}
        problems += [problem for problem in self._path_problems(placed.slots) if problem.field not in reported]
        if problems:
            raise BadArguments(problems)
        target = with_query(self._filled(placed.slots), placed.query)
        if len(target) > MAX_URL_CHARS:
            raise BadArguments([Problem("", "The arguments are too long for a URL. Send shorter values.")])
        if not placed.has_body and (self._endpoint.method in ("GET", "HEAD", "DELETE") or self._has_root()):
            return Parts(self._endpoint.method, target, placed.headers)
        content_type, body = _encoded(self._endpoint.body, placed.body)
        # A definition may name another type, but cannot know a multipart body's boundary.
        named = any(name.lower() == "content-type" for name in placed.headers) and self._endpoint.body != "multipart"
        sent = placed.headers if named else placed.headers | {"Content-Type": content_type}
        return Parts(self._endpoint.method, target, sent, body)

    def _place(self, placed: _Placed, argument: str, value: Any) -> None:
        binding, (place, name) = self._endpoint.binding(argument), self._endpoint.destination(argument)
        # A schema that allows other names must not let one of them stand in for a bound or injected argument.
        destination = comparable(place, name)
        taken = destination in self._fixed or self._argument_at.get(destination, argument) != argument
        if taken or (place == "body" and self._has_root()):
            raise Unsendable("Not an argument that can be sent. Leave it out.")
        value = adapted(value, binding)
        if place == "query":
            placed.query += as_pairs(name, value, explode=binding.explode)
        elif place == "body":
            placed.body[name] = value if binding.explode or not isinstance(value, list) else joined(value)
        elif place == "body_root":
            if self._endpoint.body != "json" and not isinstance(value, dict):
                raise Unsendable("Must be an object.")
            placed.body = value
        elif value is None:
            return
        elif place == "path":
            placed.slots[name] = quote(joined(value), safe="," if isinstance(value, list | dict) else "")
        elif headers.is_value(text := joined(value)) and text == text.strip():
            placed.headers[name] = text
        else:
            raise Unsendable("Must be printable ASCII with no space at either end, because it is sent in a header.")
        placed.has_body |= place in ("body", "body_root")

    def _has_root(self) -> bool:
        return ("body_root", "") in self._argument_at

    def _path_problems(self, slots: dict[str, str]) -> list[Problem]:
        problems = []
        for segment in self._segments:
            for name in segment[1::2]:
                argument = self._argument_at.get(("path", name), name)
                if name not in slots:
                    problems.append(Problem(argument, "Required, because it is part of the address."))
                elif not slots[name] or _fill(segment, slots) in (".", ".."):
                    problems.append(Problem(argument, "Must not be empty, . or .., because it is part of the address."))
        return problems

    def _filled(self, slots: dict[str, str]) -> str:
        path = "/".join(_fill(segment, slots) for segment in self._segments)
        query = "&".join(_fill(pair, slots) for pair in self._query if slots.keys() >= set(pair[1::2]))
        return f"{path}?{query}" if query else path


def _template(text: str) -> list[str]:
    """Escaped text at the even places, placeholder names at the odd ones."""
    return [
        part if index % 2 else quote(part, safe=_URL_SYNTAX)
        for index, part in enumerate(addresses.PLACEHOLDER.split(text))
    ]


def _fill(template: list[str], slots: dict[str, str]) -> str:
    return "".join(slots.get(part, "?") if index % 2 else part for index, part in enumerate(template))


def _encoded(kind: str, body: Any) -> tuple[str, bytes]:
    if kind == "json":
        return "application/json", strict_json.dumps(body).encode()
    if kind == "form":
        pairs = [pair for name, value in body.items() for pair in as_pairs(name, value)]
        return "application/x-www-form-urlencoded", urlencode(pairs).encode()
    items = [(name, item) for name, value in body.items() for item in (value if isinstance(value, list) else [value])]
    fields = [(name, (None, as_text(item))) for name, item in items if item is not None]
    if not fields:
        return "multipart/form-data; boundary=empty", b"--empty--\r\n"
    # The same arguments always give the same request, and none of them can hold its own digest.
    content_type = f"multipart/form-data; boundary={hashlib.sha256(repr(fields).encode()).hexdigest()}"
    return content_type, httpx.Request("POST", "/", files=fields, headers={"Content-Type": content_type}).read()
