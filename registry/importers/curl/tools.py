"""A command as a tool's definition."""

import re
from dataclasses import dataclass
from typing import Any, get_args
from urllib.parse import parse_qsl, unquote

from django.utils.translation import gettext as _

from registry.definitions import ServiceDefinition, addresses, headers
from registry.definitions.endpoint_checks import comparable
from registry.definitions.endpoints import Method, Place
from registry.errors import invalid
from registry.importers import credentials, names
from registry.importers.arguments import Argument, Document, Request
from registry.importers.curl.bodies import grouped, read_body
from registry.importers.curl.options import Command
from registry.importers.curl.samples import VARIABLE, Inferrer

MIN_SECRET_CHARS = 6
# What a browser or a client adds by itself.
_NOISE = re.compile(
    r"(sec|if|x-forwarded|x-b3)-.*|accept-language|authority|baggage|cache-control|content-type|dnt|origin|postman-token"
    r"|pragma|priority|referer|sentry-trace|tracestate|upgrade-insecure-requests|user-agent|x-client-data"
)
_SLOT = re.compile(r":(\w{1,64})|\{([\w.-]{1,64})\}")
# 42, DD2024001 and SKU-7, but not v1, oauth2 or 2010-04-01.
_ID = re.compile(r"(?!\d{4}-\d\d-\d\d$)(?:\d+|[A-Z]+[-_]?\d{2,}\w*|[A-Z]+[-_]\d+|.*\d{3}.*|.+@.+)", re.ASCII)


@dataclass(frozen=True)
class Drafted:
    document: Document  # not checked yet
    notes: list[str]


def address_of(command: Command) -> tuple[str, str]:
    """The origin, which is empty if a variable stands for it, and the rest. Raises Invalid."""
    url = command.url
    if variable := VARIABLE.match(url):
        return "", url[variable.end() :]
    origin, rest = addresses.split_origin(url if re.match(r"\w+://", url) else f"http://{url}")
    scheme, _separator, host = origin.partition("://")
    if VARIABLE.search(host := host.rpartition("@")[2]):
        return "", rest
    try:
        return addresses.origin_of(addresses.checked_http_url(f"{scheme}://{host}")), rest
    except ValueError:
        raise invalid("", _("The command's address is not an http:// or https:// one.")) from None


class Drafter:
    def __init__(self, command: Command, service: ServiceDefinition) -> None:
        self._command, self._service = command, service
        self._secrets: list[str] = []
        self._inferrer = Inferrer(self._holds_secret)
        self._request = Request(command.method, "")
        self._kept_out = list(command.credential_options)

    def draft(self) -> Drafted:
        """Raises Invalid."""
        command, request = self._command, self._request
        if command.method not in get_args(Method):
            raise invalid("", _("A tool can use only these methods: %s.") % ", ".join(get_args(Method)))
        origin, rest = address_of(command)
        if re.match(r"[^/]*(//)?[^/?]*@", command.url):
            self._kept_out.append("user:password@")
        path, _mark, query = rest.partition("?")
        self._headers()
        self._path(path, is_on_service=origin == self._service.origin)
        self._query(query)
        self._body(read_body(command, request))
        route = addresses.split_origin(request.url)[1]
        name = names.tool_name(self._service.name, names.from_route(command.method, route))
        document: Document = {"name": name, "description": f"{command.method} {route}"} | request.as_tool(
            self._service.name
        )
        document["sensitive"] = [name for name in document["parameters"]["properties"] if credentials.is_name(name)]
        return Drafted(document, self._notes())

    def _notes(self) -> list[str]:
        notes = self._request.notes
        if self._kept_out:
            told = ", ".join(list(dict.fromkeys(self._kept_out))[:10])
            notes.append(_("These look like credentials, and were kept out of the tool: %s.") % told)
            if not self._service.auth:
                notes.append(_("The service has no credential yet. An operator can add one to it."))
        if asked := list(dict.fromkeys(self._inferrer.credential_names))[:10]:
            notes.append(_("These fields look like credentials. Their values were not kept: %s.") % ", ".join(asked))
        return notes

    def _holds_secret(self, text: str) -> bool:
        return any(secret in text for secret in self._secrets)

    def _is_credential(self, place: str, name: str, value: str) -> bool:
        auth = self._service.auth
        is_the_services = bool(auth and comparable(auth.type, auth.name) == comparable(place, name))
        by_name = credentials.is_name(name) or name.lower() == "key"
        return is_the_services or by_name or credentials.is_marked(value) or self._holds_secret(value)

    def _keep_out(self, name: str, value: str = "") -> None:
        self._kept_out.append("…" if self._inferrer.is_secret(name) or not name.isprintable() else name[:64])
        # The same token often stands in the address or the body too.
        if len(token := value.rpartition(" ")[2]) >= MIN_SECRET_CHARS and len(self._secrets) < 50:
            self._secrets.append(token)

    def _headers(self) -> None:
        given = [(name, value) for name, value in self._command.headers if not _NOISE.fullmatch(name.lower())]
        for name, value in given:
            if self._is_credential("header", name, value):
                self._keep_out(name, value)
        for name, value in given:
            if self._is_credential("header", name, value) or headers.refusal(name):
                continue
            if name.lower() == "accept" and not re.fullmatch(r"application/vnd\.[\w.+-]+", value):
                continue
            if self._inferrer.is_secret(value) or self._inferrer.is_secret(name):
                self._keep_out(name)
            elif VARIABLE.search(value):
                self._add("header", name, value)
            elif value and headers.is_value(value):
                self._request.headers = {k: v for k, v in self._request.headers.items() if k.lower() != name.lower()}
                self._request.headers[name] = value

    def _path(self, path: str, *, is_on_service: bool) -> None:
        base = addresses.full_path(self._service.base_url, "").rstrip("/")
        is_under_base = f"{path}/".startswith(f"{base}/")
        segments: list[str] = []
        for segment in (path.removeprefix(base) if is_under_base else path).lstrip("/").split("/"):
            segments.append(self._segment(segment, segments[-1] if segments else ""))
        origin = self._service.origin if is_on_service and not is_under_base else ""
        self._request.url = f"{origin}/{'/'.join(segments)}"

    def _segment(self, segment: str, before: str) -> str:
        """One that looks like an id becomes a placeholder, named for what comes before it."""
        segment, _semicolon, session = segment.partition(";")
        if session:
            self._keep_out(f";{session.partition('=')[0]}" if "=" in session else ";")
        stem = re.sub(r"\.(json|xml|do|action|php|html?)\Z", "", segment)
        value = unquote(stem)
        if named := VARIABLE.fullmatch(value) or _SLOT.fullmatch(value):
            name, value = next(filter(None, named.groups())), ""
        elif _ID.fullmatch(value[:200]) or self._inferrer.is_secret(value) or set(stem) & set("{}"):
            noun = "" if "{" in before else "_".join(names.words(before))[:40]
            noun = re.sub(r"(?<![su])s$", "", re.sub(r"ies$", "y", re.sub(r"(?<=ss)es$", "", noun)))
            name = f"{noun}_id" if noun and not re.fullmatch(r"api|v[0-9]+", noun) else "id"
        else:
            return segment
        name = names.unused(name, [each.sent_as for each in self._request.arguments.values()])
        self._add("path", name, value, required=True)
        return f"{{{name}}}{segment.removeprefix(stem)}"

    def _query(self, query: str) -> None:
        kept = []
        for name, value in parse_qsl(query, keep_blank_values=True):
            if self._is_credential("query", name, value) or self._inferrer.is_secret(name):
                self._keep_out(name, value)
            # jQuery adds `_` to get past caches.
            elif name != "_":
                kept.append((name, value))
        for name, value in grouped(kept).items():
            self._add("query", name, value)

    def _body(self, body: Any) -> None:
        if not isinstance(body, dict):
            if body is not None:
                self._add("body_root", "body", body, required=True)
            return
        for name, value in body.items():
            if self._inferrer.is_secret(name):
                self._keep_out(name)
            else:
                self._add("body", name, value)

    def _add(self, place: Place, name: str, value: Any, *, required: bool = False) -> None:
        self._request.add(Argument(place, name, self._inferrer.schema(name, [value]), required))
