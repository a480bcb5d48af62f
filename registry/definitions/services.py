import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from django.utils.translation import gettext as _
from pydantic import AfterValidator, Field, field_validator, model_validator

from registry.definitions import addresses, databases, headers
from registry.definitions.base import KeyFaults, Label, Part, Positive, Seconds, Text
from registry.errors import Fault

HttpUrl = Annotated[str, AfterValidator(lambda url: addresses.checked_http_url(url.strip()))]

MAX_DESCRIPTOR_BYTES = 2 * 1024 * 1024

AUTH_KEYS = {
    "bearer": (),
    "basic": ("username",),
    "header": ("name",),
    "query": ("name",),
    "oauth2_client": ("token_url", "client_id", "scope"),
}


# The keys that only some kinds of service have.
KINDS_OF_KEYS = {"path_prefixes": ("endpoint", "grpc"), "health_path": ("endpoint",), "descriptor_set": ("grpc",)}


def target_key_of(base_url: str) -> str:
    return "sql" if databases.dialect_of(base_url) else "grpc" if addresses.is_grpc(base_url) else "endpoint"


def _checked_path(path: str) -> str:
    if not path.startswith("/") or not path.isprintable() or addresses.has_dot_segment(path):
        raise ValueError(_("Give a path that starts with /, without . or .. in it."))
    return path


Path = Annotated[str, AfterValidator(_checked_path)]


class Auth(Part):
    type: Literal["bearer", "basic", "header", "query", "oauth2_client"]
    name: Text = ""
    username: Text = ""
    token_url: HttpUrl | None = None
    client_id: Text = ""
    scope: Text = ""
    # Never part of what is stored as the definition, exported or logged.
    secret: Text | None = Field(None, exclude=True, repr=False)

    @field_validator("secret")
    @classmethod
    def _trimmed(cls, secret: str | None) -> str | None:
        return (secret or "").strip() or None

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        faults = []
        for key in ("name", "username", "token_url", "client_id", "scope"):
            if getattr(self, key) and key not in AUTH_KEYS[self.type]:
                faults.append(Fault(key, _("Authentication of type %s does not use this.") % self.type))
            elif not getattr(self, key) and key in AUTH_KEYS[self.type] and key not in ("username", "scope"):
                faults.append(Fault(key, _("Authentication of type %s needs this.") % self.type))
        if self.type == "header" and self.name and (reason := headers.refusal(self.name, for_credential=True)):
            faults.append(Fault("name", reason))
        if self.secret and self.type in ("bearer", "header") and not headers.is_value(self.secret):
            faults.append(Fault("secret", _("A header can hold only printable ASCII characters.")))
        if self.secret and self.type == "basic" and not self.username and ":" not in self.secret:
            faults.append(Fault("secret", _("Give a username, or write the secret as user:password.")))
        if faults:
            raise KeyFaults(*faults)
        return self


class RateLimit(Part):
    max_calls_per_minute: Positive | None = None


class Breaker(Part):
    failures: Positive = 5
    reset_seconds: Seconds = 30


class ServiceDefinition(Part):
    name: Label
    base_url: str
    internal: bool = False
    auth: Auth | None = None
    path_prefixes: list[Path] = []
    health_path: Path | None = None
    rate_limit: RateLimit = RateLimit()
    breaker: Breaker = Breaker()
    # A gRPC server's FileDescriptorSet in base64. Without one, the server is asked by reflection.
    descriptor_set: str = Field("", repr=False)
    # False lets one person publish any change to its tools.
    second_person: bool = True

    @classmethod
    def respell(cls, given: dict[str, Any]) -> dict[str, Any]:
        auth = given.get("auth")
        for key, holder in (("base_url_env", given), ("secret_env", auth if isinstance(auth, dict) else {})):
            if key in holder:
                raise KeyFaults(Fault(key, _("Only the command line reads the environment. Give the value itself.")))
        return databases.with_login_as_auth(given)

    @field_validator("base_url")
    @classmethod
    def _valid_address(cls, url: str) -> str:
        url = url.strip()
        if databases.dialect_of(url):
            databases.parse(url)
        elif addresses.is_grpc(url):
            addresses.grpc_place(url)
        elif "://" in url and not url.lower().startswith("http"):
            schemes = "http, https, grpc, grpcs, postgresql, mysql, sqlite"
            raise ValueError(_("Give an address that starts with one of these, and then ://: %s.") % schemes)
        elif "?" in addresses.checked_http_url(url) or "#" in url or addresses.has_dot_segment(url):
            raise ValueError(_("A base address has no ?, # or .. in it. A key goes in the authentication settings."))
        return url

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if faults := list(self._misfits()):
            raise KeyFaults(*faults)
        return self

    def _misfits(self) -> Iterator[Fault]:
        kind, auth = self.target_key, self.auth
        for key, kinds in KINDS_OF_KEYS.items():
            if getattr(self, key) and kind not in kinds:
                yield Fault(key, _("A service with this kind of address does not use this."))
        if len(self.descriptor_set) > MAX_DESCRIPTOR_BYTES * 4 / 3 + 4:
            yield Fault("descriptor_set", _("A descriptor set has at most %d bytes.") % MAX_DESCRIPTOR_BYTES)
        if kind == "grpc" and auth and auth.type == "query":
            yield Fault("auth.type", _("gRPC has no query string. Send the key in a header."))
        if kind == "grpc" and auth and not re.fullmatch(r"(?!grpc-)[a-z0-9_.-]*(?<!-bin)", auth.name.lower()):
            yield Fault("auth.name", _("gRPC cannot send text under this name."))
        if kind == "sql" and self.database.dialect == "sqlite":
            if auth:
                yield Fault("auth.type", _("A SQLite file has no login."))
            if not self.internal:
                yield Fault("internal", _("A SQLite file is on the gateway's own machine, so it must be internal."))
        elif kind == "sql" and auth and auth.type != "basic":
            yield Fault("auth.type", _("A database takes a user name and a password, which is the type basic."))
        elif kind == "sql" and not (auth.username if auth else self.database.user):
            yield Fault("auth.username" if auth else "base_url", _("Give the database user's name."))

    @property
    def target_key(self) -> str:
        """The key under which its tools have their target."""
        return target_key_of(self.base_url)

    @property
    def database(self) -> databases.Database:
        return databases.parse(self.base_url)

    @property
    def origin(self) -> str:
        if self.target_key == "sql":
            return self.database.origin
        if self.target_key == "grpc":
            host, port, secure = addresses.grpc_place(self.base_url)
            return f"{'grpcs' if secure else 'grpc'}://{addresses.authority(host, port)}"
        return addresses.origin_of(self.base_url)

    @property
    def secret_recipients(self) -> set[str]:
        """The origins to which the secret, or a token made from it, is sent."""
        token_url = self.auth and self.auth.token_url
        return {self.origin, addresses.origin_of(token_url)} if token_url else {self.origin}

    def allows(self, path: str) -> bool:
        """Whether `path_prefixes` lets a tool reach this path, which includes the base address's own."""
        prefixes = [addresses.full_path(self.base_url, prefix) for prefix in self.path_prefixes]
        return not prefixes or any(addresses.is_under(path, prefix) for prefix in prefixes)
