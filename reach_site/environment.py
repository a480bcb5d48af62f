"""Reads environment variables for the settings."""

from collections.abc import Collection
from contextlib import suppress
from importlib.util import find_spec
from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import Any

import environ


class Environment(environ.Env):
    """Unlike django-environ's own: empty means unset, a leading $ is text, and a bad value names its variable."""

    def __init__(self) -> None:
        super().__init__()
        self.names: set[str] = set()

    def get_value(self, var: str, cast: Any = None, default: Any = None, **unused: Any) -> Any:
        self.names.add(var)
        if not (text := self.ENVIRON.get(var, "").strip()):
            return default
        try:
            value = self.parse_value(text, cast)
        except ValueError:  # its message would quote the value, which may be a secret
            raise ValueError(f"{var} must be {'a number' if cast in (int, float) else 'valid JSON'}.") from None
        return [item.strip() for item in value if item.strip()] if cast is list else value

    def networks(self, var: str) -> list[IPv4Network | IPv6Network]:
        try:
            return [ip_network(item, strict=False) for item in self.get_value(var, list, [])]
        except ValueError as error:
            raise ValueError(f"{var} must list addresses or networks, such as 10.0.0.0/8: {error}.") from None

    def json_object(self, var: str) -> dict[str, Any]:
        if not isinstance(value := self.json(var, {}), dict):
            raise ValueError(f"{var} must be a JSON object.")
        return value

    def smtp_settings(self, var: str) -> dict[str, Any]:
        address = self.get_value(var, str)
        with suppress(ValueError):
            if address.startswith(("smtp://", "smtp+tls://", "smtp+ssl://")):
                given = self.email_url_config(address)
                port = 465 if given.get("EMAIL_USE_SSL") else 587 if given.get("EMAIL_USE_TLS") else 25
                return {"EMAIL_PORT": port} | {name: value for name, value in given.items() if value}
        raise ValueError(f"{var} must look like smtp+tls://user:password@host:587, smtp+ssl://… or smtp://….")

    def choice(self, var: str, choices: Collection[str], default: str) -> str:
        if (value := str(self.get_value(var, str, default)).lower()) not in choices:
            raise ValueError(f"{var} must be one of: {', '.join(choices)}.")
        return value


def is_installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ModuleNotFoundError:  # its parent is missing too
        return False


def require_extra(extra: str, module: str, variable: str) -> None:
    if not is_installed(module):
        raise ValueError(f'{variable} needs an extra. In the source folder, run: pip install ".[{extra}]"')
