"""The parts of a service's address and a tool's URL."""

import re
from urllib.parse import unquote, urlsplit

import httpx
from django.utils.translation import gettext as _

PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
_ABSOLUTE = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://[^/?#]*")


def checked_http_url(url: str) -> str:
    try:
        parsed = httpx.URL(url)
    except (httpx.InvalidURL, UnicodeError):
        parsed = httpx.URL()
    valid_host = (
        re.fullmatch(rb"[\w.:-]+", parsed.raw_host) and 0 < (parsed.port if parsed.port is not None else 1) < 65536
    )
    if parsed.scheme not in ("http", "https") or not valid_host or re.search(r"[\s{}\\]", url):
        raise ValueError(
            _("Give an address that starts with http:// or https://, such as https://shop.example.com/v1.")
        )
    if parsed.userinfo:
        raise ValueError(_("Leave the user name and password out of the address, and give them as its credential."))
    return url


def host_and_port(text: str) -> tuple[str, int | None] | None:
    """Of the text that follows an address's //, if it starts with a valid host."""
    try:
        parts = urlsplit(f"//{text}")
        host, port = (parts.hostname or "").encode("idna").decode(), parts.port
    except ValueError:
        return None
    valid = re.fullmatch(r"[\w.:-]+", host) and port != 0 and "@" not in parts.netloc and text.isprintable()
    return (host, port) if valid else None


def authority(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def is_grpc(url: str) -> bool:
    return url.lower().startswith(("grpc://", "grpcs://"))


def grpc_place(url: str) -> tuple[str, int, bool]:
    """The host, the port, and whether it speaks TLS. Raises ValueError."""
    scheme, _slashes, rest = url.lower().removesuffix("/").partition("://")
    host, port = host_and_port(rest) or ("", None)
    port = port or (443 if scheme == "grpcs" else None)
    if not host or not port or set(rest) & set("/?#"):
        raise ValueError(
            _("Give only a host and a port, such as grpc://orders.example.com:50051, or grpcs:// for TLS.")
        )
    return host, port, scheme == "grpcs"


def origin_of(url: str) -> str:
    parsed = httpx.URL(url)
    return f"{parsed.scheme}://{parsed.netloc.decode()}"


def split_origin(url: str) -> tuple[str, str]:
    """The origin as written, which is empty for a relative URL, and the rest."""
    found = _ABSOLUTE.match(url)
    return (found[0], url[found.end() :]) if found else ("", url)


def full_path(base_url: str, url: str) -> str:
    """The path and query that a tool's URL stands for. The origin is always the service's."""
    origin, rest = split_origin(url)
    return (rest if origin else urlsplit(base_url).path.rstrip("/") + rest) or "/"


def has_dot_segment(path: str) -> bool:
    return any(unquote(segment) in (".", "..") for segment in path.split("/"))


def is_under(path: str, prefix: str) -> bool:
    """Either may be escaped or not."""
    wanted = [unquote(segment) for segment in prefix.rstrip("/").split("/")]
    return [unquote(segment) for segment in path.split("/")[: len(wanted)]] == wanted
