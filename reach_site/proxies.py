"""What a reverse proxy says of a request, believed only if REACH_TRUSTED_PROXIES lists it."""

from collections.abc import Callable
from ipaddress import IPv4Address, IPv6Address, ip_address

from django.conf import settings
from django.http import HttpRequest, HttpResponse

Address = IPv4Address | IPv6Address


def client_address(request: HttpRequest) -> str:
    """For django-ratelimit. Each proxy appends its peer, so only the right end of the header is beyond a client."""
    address = _parsed(request.META["REMOTE_ADDR"])
    hops = request.META.get("HTTP_X_FORWARDED_FOR", "").split(",")
    while hops and _is_trusted(address) and (earlier := _parsed(hops.pop())):
        address = earlier
    return str(address)


def forwarded_scheme(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    def middleware(request: HttpRequest) -> HttpResponse:
        meta = request.META
        if meta.get("HTTP_X_FORWARDED_PROTO") == "https" and _is_trusted(_parsed(meta["REMOTE_ADDR"])):
            meta["wsgi.url_scheme"] = "https"
        return get_response(request)

    return middleware


def _is_trusted(address: Address | None) -> bool:
    return address is not None and any(address in network for network in settings.REACH_TRUSTED_PROXIES)


def _parsed(text: str) -> Address | None:
    text = text.strip()
    # Some proxies add the port.
    host = text[1:].partition("]")[0] if text.startswith("[") else text.split(":")[0] if text.count(":") == 1 else text
    try:
        address = ip_address(host)
    except ValueError:
        return None
    # On a dual-stack socket every IPv4 client would otherwise share one IPv6 /64, and so one limit.
    return getattr(address, "ipv4_mapped", None) or address
