from typing import Annotated, Any, Literal, Self

from django.utils.translation import gettext as _
from pydantic import AfterValidator, Field, field_validator, model_validator

from registry.definitions import addresses, headers
from registry.definitions.base import KeyFaults, Label, Part, Positive, Seconds, Text
from registry.errors import Fault

HttpUrl = Annotated[str, AfterValidator(lambda url: addresses.checked_http_url(url.strip()))]

AUTH_KEYS = {
    "bearer": (),
    "basic": ("username",),
    "header": ("name",),
    "query": ("name",),
    "oauth2_client": ("token_url", "client_id", "scope"),
}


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
    base_url: HttpUrl
    internal: bool = False
    auth: Auth | None = None
    path_prefixes: list[Path] = []
    health_path: Path | None = None
    rate_limit: RateLimit = RateLimit()
    breaker: Breaker = Breaker()
    # False lets one person publish any change to its tools.
    second_person: bool = True

    @classmethod
    def respell(cls, given: dict[str, Any]) -> dict[str, Any]:
        auth = given.get("auth")
        for key, holder in (("base_url_env", given), ("secret_env", auth if isinstance(auth, dict) else {})):
            if key in holder:
                raise KeyFaults(Fault(key, _("Only the command line reads the environment. Give the value itself.")))
        return given

    @field_validator("base_url")
    @classmethod
    def _no_query(cls, url: str) -> str:
        if "?" in url or "#" in url or addresses.has_dot_segment(url):
            raise ValueError(_("A base address has no ?, # or .. in it. A key goes in the authentication settings."))
        return url

    @property
    def origin(self) -> str:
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
