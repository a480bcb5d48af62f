"""Puts Apprise on the gateway's own way out: its address guard, proxy, authorities and deadline.

Apprise takes no session and no TLS context, so both are swapped in, for the sending thread alone.
"""

import io
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from types import SimpleNamespace
from typing import Any

import httpx
import requests
from apprise.plugins.email import smtp
from django.conf import settings
from requests.adapters import HTTPAdapter

from gateway.egress import fence, http
from gateway.egress.deadline import Deadline

TIMEOUT_SECONDS = 15


class Carrier(HTTPAdapter):
    """Remembers how its last request ended, which Apprise does not tell."""

    def __init__(self, internal: bool) -> None:
        super().__init__()
        self.internal, self.failure, self.answer = internal, "", b""

    def send(self, request: Any, *args: Any, **kwargs: Any) -> requests.Response:
        outgoing = httpx.Request(request.method, request.url, headers=dict(request.headers), content=request.body)
        try:
            # It checks addresses itself, and the proxy may well be at a private one.
            with fence.lifted():
                reply = http.send(outgoing, Deadline.after(TIMEOUT_SECONDS), internal=self.internal, reuse=False)
        except http.Failed as error:
            self.failure = str(error)
            raise requests.ConnectionError(self.failure) from None
        self.answer = reply.body
        response = requests.Response()
        response.status_code, response.raw = reply.status, io.BytesIO(reply.body)
        response.url, response.request = request.url, request
        response.headers.update(reply.headers)
        return response


_current: ContextVar[Carrier | None] = ContextVar("carrier", default=None)


@contextmanager
def carried(*, internal: bool) -> Iterator[Carrier]:
    """Raises AddressRefused for a service that opens its own sockets, as mail does."""
    _install()
    token = _current.set(carrier := Carrier(internal))
    try:
        with fence.guarded(internal=internal):
            yield carrier
    finally:
        _current.reset(token)


@cache
def _install() -> None:
    usual = requests.Session.get_adapter
    setattr(requests.Session, "get_adapter", lambda session, url: _current.get() or usual(session, url))  # noqa: B010
    vars(smtp)["ssl"] = SimpleNamespace(**vars(ssl) | {"create_default_context": _mail_trust})


def _mail_trust() -> ssl.SSLContext:
    """A new one each time, since Apprise changes it for an address with `verify=no`."""
    context = ssl.create_default_context()
    if settings.REACH_CA_FILE:
        context.load_verify_locations(settings.REACH_CA_FILE)
    return context
