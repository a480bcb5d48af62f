"""A service's credential as it goes on the wire."""

import base64
import threading
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote_plus
from weakref import WeakKeyDictionary

import httpx

from gateway.egress import http
from gateway.egress.deadline import Deadline
from gateway.runners.scrubbing import MIN_CHARS, Scrubber
from reach import strict_json
from registry.catalog import LiveService
from registry.definitions import headers
from registry.definitions.services import Auth
from registry.encryption import Undecryptable

DEFAULT_TOKEN_SECONDS = 300


class Unavailable(Exception):
    def __init__(self, reason: str, *, permanent: bool) -> None:
        super().__init__(reason)
        self.permanent = permanent


@dataclass(frozen=True, repr=False)
class Credential:
    scrubber: Scrubber
    headers: dict[str, str] = field(default_factory=dict)
    query: list[tuple[str, str]] = field(default_factory=list)
    expires: Deadline | None = None


@dataclass
class _Slot:
    credential: Credential | None = None
    renewing: threading.Lock = field(default_factory=threading.Lock)

    def valid(self) -> Credential | None:
        held = self.credential
        return held if held and (not held.expires or held.expires.left) else None


_slots: WeakKeyDictionary[LiveService, _Slot] = WeakKeyDictionary()


def for_service(service: LiveService, deadline: Deadline) -> Credential:
    slot = _slots.get(service) or _slots.setdefault(service, _Slot())
    if credential := slot.valid():
        return credential
    if not slot.renewing.acquire(timeout=deadline.left):
        raise Unavailable("The service's token endpoint did not answer in time.", permanent=False)
    try:
        slot.credential = slot.valid() or _make(service, deadline)
        return slot.credential
    finally:
        slot.renewing.release()


def forget(service: LiveService, refused: Credential) -> None:
    if (slot := _slots.get(service)) and slot.credential is refused:
        slot.credential = None


def _make(service: LiveService, deadline: Deadline) -> Credential:
    if not (auth := service.definition.auth):
        return Credential(Scrubber([]))
    try:
        secret = service.secret
    except Undecryptable:
        raise Unavailable(
            "The service's credential cannot be decrypted. An operator must enter it again.", permanent=True
        ) from None
    if not secret:
        raise Unavailable("The service has no credential. An operator must enter it.", permanent=True)
    if auth.type == "query":
        return Credential(Scrubber([secret]), query=[(auth.name, secret)])
    if auth.type == "basic":
        return _basic(auth, secret)
    if auth.type == "oauth2_client":
        return _token(auth, secret, deadline, service.definition.internal)
    if not headers.is_value(secret):
        raise Unavailable(
            "The service's credential cannot be sent in a header. An operator must enter it again.", permanent=True
        )
    scrubber = Scrubber([secret, secret.rpartition(" ")[2]])
    return Credential(scrubber, {auth.name: secret} if auth.type == "header" else {"Authorization": f"Bearer {secret}"})


def _basic(auth: Auth, secret: str) -> Credential:
    login = f"{auth.username}:{secret}" if auth.username else secret
    name, _, password = login.partition(":")
    # Some services take their key as the user name, with an empty or dummy password.
    private = password if auth.username or len(password) >= MIN_CHARS else name
    return Credential(Scrubber([private, login, _base64(login)]), {"Authorization": f"Basic {_base64(login)}"})


def _token(auth: Auth, secret: str, deadline: Deadline, internal: bool) -> Credential:
    """RFC 6749 client credentials. Servers must take them in a header, but some take them only in the form."""
    form = {"grant_type": "client_credentials"} | ({"scope": auth.scope} if auth.scope else {})
    login = {"Authorization": f"Basic {_base64(f'{quote_plus(auth.client_id)}:{quote_plus(secret)}')}"}
    for sent_headers, fields in ((login, form), ({}, form | {"client_id": auth.client_id, "client_secret": secret})):
        request = httpx.Request(
            "POST", auth.token_url or "", headers={"Accept": "application/json", **sent_headers}, data=fields
        )
        try:
            reply = http.send(request, deadline, internal=internal, reuse=False)
        except http.Failed as error:
            raise Unavailable(f"No access token could be fetched. {error}", permanent=error.permanent) from None
        if reply.status not in (400, 401):
            break
    granted = _json_object(reply.body) if reply.status == 200 else {}
    token, lifetime = granted.get("access_token"), str(granted.get("expires_in"))
    if not isinstance(token, str) or not token or not headers.is_value(token):
        permanent = reply.status < 500 and reply.status not in (408, 429)
        raise Unavailable(
            f"The service's token endpoint gave no access token (HTTP {reply.status}).", permanent=permanent
        )
    seconds = int(lifetime) if lifetime.isdecimal() and len(lifetime) < 10 else DEFAULT_TOKEN_SECONDS
    return Credential(
        Scrubber([secret, token]), {"Authorization": f"Bearer {token}"}, expires=Deadline.after(seconds * 0.9)
    )


def _json_object(body: bytes) -> dict[str, Any]:
    try:
        value = strict_json.loads(body.decode("utf-8-sig"))
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def _base64(text: str) -> str:
    return base64.b64encode(text.encode()).decode()
