"""Sends one HTTP request, once. Follows no redirect and keeps no cookie."""

import ssl
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass

import httpx
from django.conf import settings

from gateway.egress import guard, lines
from gateway.egress.deadline import Deadline

_INFLATE_BYTES = 1 << 18
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


class Failed(Exception):
    """No whole reply came. The message names no address and no credential."""

    def __init__(self, reason: str, *, sent: bool, timed_out: bool = False, permanent: bool = False) -> None:
        super().__init__(reason)
        self.sent, self.timed_out, self.permanent = sent, timed_out, permanent


class _Unreadable(Exception):
    pass


@dataclass(frozen=True)
class Reply:
    status: int
    headers: httpx.Headers
    charset: str | None
    body: bytes
    # Why the body is empty although one was sent.
    unreadable: str = ""


def send(request: httpx.Request, deadline: Deadline, *, internal: bool, reuse: bool = True, linger: float = 0) -> Reply:
    """Without `reuse` it opens a connection: a kept one that dies leaves no way to know what arrived."""
    request.headers["Accept-Encoding"] = "gzip"
    if not reuse:
        request.headers["Connection"] = "close"
    trip = lines.Trip(deadline, linger)
    try:
        with lines.line(request.url, trip, internal=internal, reuse=reuse) as line:
            return _read(line.handle_request(request))
    except (guard.AddressRefused, lines.Misconfigured) as error:
        raise Failed(str(error), sent=False, permanent=True) from None
    except guard.Unresolved as error:
        raise Failed(str(error), sent=False) from None
    except httpx.TimeoutException:
        reason = "The service did not answer in time." if trip.sent else "The service accepted no connection in time."
        raise Failed(reason, sent=trip.sent, timed_out=True) from None
    except httpx.TransportError as error:
        raise Failed(_reason(error, trip.sent), sent=trip.sent) from None


def _reason(error: httpx.TransportError, sent: bool) -> str:
    if sent:
        return "The connection to the service broke before a whole answer came."
    if isinstance(error, httpx.ProxyError):
        return "The outbound proxy refused the connection."
    cause: BaseException | None = error
    while cause and not isinstance(cause, ssl.SSLError):
        cause = cause.__cause__ or cause.__context__
    if isinstance(cause, ssl.SSLCertVerificationError):
        return "The service's certificate is not trusted, or is not for its name."
    return "No secure connection to the service could be made." if cause else "The service accepted no connection."


def _read(response: httpx.Response) -> Reply:
    head = response.status_code, response.headers, response.charset_encoding
    with closing(response):
        try:
            return Reply(*head, _bounded(_decoded(response)))
        except _Unreadable as error:
            return Reply(*head, b"", str(error))


def _bounded(chunks: Iterable[bytes]) -> bytes:
    body = bytearray()
    for chunk in chunks:
        body += chunk
        if len(body) > settings.REACH_MAX_REPLY_BYTES:
            raise _Unreadable(f"The reply is larger than the limit of {settings.REACH_MAX_REPLY_BYTES} bytes.")
    return bytes(body)


def _decoded(response: httpx.Response) -> Iterable[bytes]:
    assert isinstance(response.stream, httpx.SyncByteStream)
    encoding = response.headers.get("content-encoding", "").strip().lower()
    if encoding in ("gzip", "x-gzip", "deflate"):
        return _inflated(response.stream)
    if encoding in ("br", "zstd", "compress") or "," in encoding:
        raise _Unreadable("The reply is compressed in a way that was not asked for.")
    return response.stream


def _inflated(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Piece by piece: httpx inflates a whole chunk at once, and 49 KB can become 50 MB."""
    inflater = None
    try:
        for chunk in chunks:
            while chunk:
                if not inflater or inflater.eof:
                    inflater = zlib.decompressobj(_GZIP_OR_ZLIB)
                yield inflater.decompress(chunk, _INFLATE_BYTES)
                chunk = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
        if inflater:
            yield inflater.flush()
    except zlib.error:
        raise _Unreadable("The reply's compression is damaged.") from None
    if inflater and not inflater.eof:
        raise _Unreadable("The compressed reply was cut off.")
