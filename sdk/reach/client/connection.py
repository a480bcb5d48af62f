"""A gateway's address, a key, and the end user on whose behalf it is asked."""

import copy
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, Self
from urllib.parse import quote

import httpx

from reach.client.exchange import Steps, bearer, checked_url, exchange, json_bytes
from reach.errors import GatewayError

_ENCODED = "UTF-8''"


class Connection:
    def __init__(self, url: str | None, key: str | None, timeout: float, retries: int) -> None:
        url, key = url or os.environ.get("REACH_URL"), key or os.environ.get("REACH_KEY")
        if not url or not key:
            raise ValueError("Give the gateway's address and a key, or set REACH_URL and REACH_KEY.")
        self._url, self._authorization = checked_url(url, "The gateway's url"), bearer(key)
        self._timeout, self._retries = timeout, retries
        self._context: dict[str, Any] = {}

    def with_context(
        self,
        *,
        user_id: str | int | None = None,
        session_id: str | None = None,
        roles: Iterable[str] | None = None,
        attributes: Mapping[str, Any] | None = None,
    ) -> Self:
        """A client for one end user or conversation, which shares this one's connections. The rest is kept."""
        changed = copy.copy(self)
        given = {
            "user_id": None if user_id is None else _checked("user_id", str(user_id)),
            "session_id": None if session_id is None else _checked("session_id", session_id),
            "roles": None if roles is None else checked_roles(roles),
            "attributes": None if attributes is None else dict(attributes),
        }
        # One user's roles must not pass to the next.
        another_user = given["user_id"] and self._context.get("user_id") not in (None, given["user_id"])
        changed._context = ({} if another_user else self._context) | present(given)
        return changed

    def _ask(
        self, method: str, path: str, body: Any = None, *, repeatable: bool = True, wait: float = 0, **query: Any
    ) -> Steps[Any]:
        """The reply's JSON. Raises GatewayError."""
        request = httpx.Request(
            method,
            f"{self._url}/reach/{path}",
            params=present(query | {"wait": f"{wait:.3f}" if wait else None}),
            headers=self._headers(),
            content=None if body is None else json_bytes(body),
            extensions={"timeout": httpx.Timeout(self._timeout + wait, connect=min(self._timeout, 10)).as_dict()},
        )
        outcome = yield from exchange(request, self._retries, repeatable=repeatable)
        if not isinstance(outcome, httpx.Response):
            cause = str(outcome) or type(outcome).__name__
            raise GatewayError(f"The gateway at {self._url} did not answer: {cause}", "no_answer") from outcome
        reply = None
        with suppress(ValueError):
            reply = outcome.json()
        if not isinstance(reply, dict) or not (outcome.is_success or {"error", "code"} <= reply.keys()):
            sentence = f"{self._url} answered {outcome.status_code}, but not as a gateway does. Check the address."
            raise GatewayError(sentence, "bad_answer", outcome.status_code)
        if not outcome.is_success:
            raise GatewayError(reply["error"], reply["code"], outcome.status_code)
        return reply

    def _headers(self) -> dict[str, str]:
        context = self._context
        about_user = {
            "Reach-User-Id": context.get("user_id"),
            "Reach-Session-Id": context.get("session_id"),
            "Reach-Roles": ",".join(context.get("roles", ())),
        }
        headers = {"Authorization": self._authorization, "Content-Type": "application/json"}
        return headers | {name: _header_value(text) for name, text in about_user.items() if text}


def _header_value(text: str) -> str:
    return text if text.isascii() and not text.upper().startswith(_ENCODED) else _ENCODED + quote(text)


def present(given: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in given.items() if value is not None}


def checked_roles(roles: Iterable[str]) -> list[str]:
    listed = [_checked("A role", role) for role in roles if not isinstance(roles, str)]
    if isinstance(roles, str) or any("," in role for role in listed):
        raise ValueError("Give roles as a list of names without commas.")
    return listed


def _checked(name: str, text: str) -> str:
    """An empty user_id would act with the agent's own roles."""
    if not text or text != text.strip() or not text.isprintable():
        raise ValueError(f"{name} must be printable text, not empty and with no space at either end.")
    return text
