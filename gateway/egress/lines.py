"""Single-connection httpx transports, kept on a stack while idle.

One shared pool scans every connection for every request, which collapses with hundreds of calls in flight.
"""

import contextlib
import ssl
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import httpcore
import httpx
from django.conf import settings

from gateway.egress import guard
from gateway.egress.deadline import Deadline

IDLE_SECONDS = 30
WRITE_BYTES = 16_384

Route = tuple[str, str, int | None, bool]


class Misconfigured(Exception):
    def __init__(self, setting: str) -> None:
        super().__init__(f"The gateway's setting {setting} cannot be used. An operator must correct it.")
        self.setting = setting


@dataclass
class Trip:
    """One request's time, and how far it got."""

    deadline: Deadline
    # How long after the deadline an answer is still listened for. Nothing is sent in that time.
    linger: float = 0
    sent: bool = False

    def time_to_send(self, error: type[Exception]) -> float:
        return _positive(self.deadline.left, error)

    def time_to_read(self) -> float:
        return _positive(self.deadline.at + self.linger * self.sent - time.monotonic(), httpcore.ReadTimeout)


class _OneConnection(httpcore.ConnectionPool):
    """For one thread and one origin at a time, so without a pool's queue, locks and repeated polling."""

    _kept: httpcore.ConnectionInterface | None = None

    def handle_request(self, request: httpcore.Request) -> httpcore.Response:
        if not self._kept or not self._kept.is_available() or self._kept.has_expired():
            self.close()
            self._kept = self.create_connection(request.url.origin)
        return self._kept.handle_request(request)

    def close(self) -> None:
        if self._kept:
            self._kept.close()


class Line(httpx.HTTPTransport):
    def __init__(self, url: httpx.URL, internal: bool) -> None:
        self.host, self.secure, self.internal = url.raw_host.decode(), url.scheme == "https", internal
        # Internal services are on this side of the proxy.
        self.proxy = _proxy(settings.REACH_PROXY) if settings.REACH_PROXY and not internal else None
        self.trip = Trip(Deadline(0))
        self.idle_since = 0.0
        # httpx takes no network backend, so this builds the pool that its constructor would.
        self._pool = _OneConnection(
            ssl_context=_trust(settings.REACH_CA_FILE) if self.secure else None,
            proxy=self.proxy,
            keepalive_expiry=IDLE_SECONDS,
            network_backend=_Backend(self),
        )


_idle: dict[Route, deque[Line]] = defaultdict(deque)


@contextlib.contextmanager
def line(url: httpx.URL, trip: Trip, *, internal: bool, reuse: bool) -> Iterator[Line]:
    idle = _idle[url.scheme, url.host, url.port, internal] if reuse else deque()
    try:
        taken = idle.pop()
    except IndexError:
        taken = Line(url, internal)
    taken.trip = trip
    try:
        yield taken
    except BaseException:
        reuse = False
        raise
    finally:
        if reuse:
            _put_back(idle, taken)
        else:
            taken.close()


def _put_back(idle: deque[Line], returned: Line) -> None:
    returned.idle_since = time.monotonic()
    idle.append(returned)
    with contextlib.suppress(IndexError):  # another thread took the last one
        while returned.idle_since - idle[0].idle_since > IDLE_SECONDS:
            idle.popleft().close()


class _Backend(httpcore.SyncBackend):
    def __init__(self, owner: Line) -> None:
        self._line = owner

    def connect_tcp(self, host: str, port: int, *args: Any, **kwargs: Any) -> httpcore.NetworkStream:
        trip, addresses = self._line.trip, self._addresses(host)
        for untried in range(len(addresses), 0, -1):
            try:
                # An address that hangs leaves time for the others.
                stream = super().connect_tcp(
                    addresses[-untried], port, trip.time_to_send(httpcore.ConnectTimeout) / untried
                )
            except (httpcore.ConnectError, httpcore.ConnectTimeout):
                if untried == 1:
                    raise
            else:
                return _Stream(stream, self._line, carries_request=not self._line.secure)
        raise guard.Unresolved("The service's host name has no address.")

    def _addresses(self, host: str) -> list[str]:
        deadline = self._line.trip.deadline
        if not self._line.proxy:
            return guard.allowed_addresses(host, deadline, internal=self._line.internal)
        # Behind a proxy, public names often resolve only there.
        with contextlib.suppress(guard.Unresolved):
            guard.allowed_addresses(self._line.host, deadline.within(deadline.left / 2), internal=False)
        return guard.resolve(host, deadline)


class _Stream(httpcore.NetworkStream):
    """Clamps every socket operation to the time left, so that a dripped reply cannot outlast the deadline."""

    def __init__(self, inner: httpcore.NetworkStream, owner: Line, *, carries_request: bool) -> None:
        self._inner, self._line, self._carries_request = inner, owner, carries_request

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        return self._inner.read(max_bytes, self._line.trip.time_to_read())

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        trip = self._line.trip
        for start in range(0, len(buffer), WRITE_BYTES):
            seconds = trip.time_to_send(httpcore.WriteTimeout)
            trip.sent |= self._carries_request
            self._inner.write(buffer[start : start + WRITE_BYTES], seconds)

    def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> httpcore.NetworkStream:
        secured = self._inner.start_tls(ssl_context, server_hostname, max(self._line.trip.deadline.left, 0.001))
        carries_request = not self._line.secure or server_hostname == self._line.host
        return _Stream(secured, self._line, carries_request=carries_request)

    def close(self) -> None:
        self._inner.close()

    def get_extra_info(self, info: str) -> Any:
        return self._inner.get_extra_info(info)


def check_settings() -> None:
    """Raises Misconfigured."""
    _trust(settings.REACH_CA_FILE)
    if settings.REACH_PROXY:
        _proxy(settings.REACH_PROXY)


@cache
def _proxy(address: str) -> httpcore.Proxy:
    try:
        given = httpx.Proxy(address)
    except (ValueError, httpx.InvalidURL):
        raise Misconfigured("REACH_PROXY") from None
    if given.url.scheme not in ("http", "https") or not given.url.host:
        raise Misconfigured("REACH_PROXY")
    trust = _trust(settings.REACH_CA_FILE) if given.url.scheme == "https" else None
    return httpcore.Proxy(str(given.url), auth=given.raw_auth, ssl_context=trust)


@cache
def _trust(private_ca: str) -> ssl.SSLContext:
    context = httpx.create_ssl_context(trust_env=False)
    if private_ca:
        try:
            context.load_verify_locations(private_ca)
        except OSError:
            raise Misconfigured("REACH_CA_FILE") from None
    return context


def _positive(seconds: float, error: type[Exception]) -> float:
    if seconds <= 0:
        raise error
    return seconds
