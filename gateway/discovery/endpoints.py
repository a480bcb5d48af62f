"""Requests to an OpenAI-compatible endpoint that the operator has set."""

import json
from typing import Any

import httpx

from gateway.egress import http
from gateway.egress.deadline import Deadline
from gateway.limits import threads


class ModelFailed(Exception):
    """Search goes on without the model. The message holds no key."""


def post(base_url: str, path: str, key: str, body: dict[str, Any], seconds: float) -> Any:
    try:
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        request = httpx.Request("POST", f"{base_url.rstrip('/')}/{path}", headers=headers, json=body)
    except (httpx.InvalidURL, UnicodeError):
        raise ModelFailed("Its address or key is malformed.") from None
    with threads.share_of(base_url) as allowed:
        if not allowed:
            raise ModelFailed("Too many requests are waiting for it.")
        try:
            reply = _send(request, Deadline.after(seconds))
        except http.Failed as error:
            raise ModelFailed(str(error)) from None
    if reply.status != 200:
        raise ModelFailed(f"It answered HTTP {reply.status}.")
    try:
        return json.loads(reply.body)
    except (ValueError, RecursionError):
        raise ModelFailed("Its answer is not JSON.") from None


def _send(request: httpx.Request, deadline: Deadline) -> http.Reply:
    """A public address goes through the proxy, if there is one. The operator may also have named a private one."""
    try:
        return http.send(request, deadline, internal=False)
    except http.Failed as error:
        if not error.permanent:
            raise
    return http.send(request, deadline, internal=True)
