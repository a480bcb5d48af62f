"""Runs a tool as an HTTP request."""

from dataclasses import dataclass
from typing import Any

import httpx

from audit.masking import HIDDEN
from gateway.egress import http
from gateway.egress.deadline import Deadline
from gateway.runners.base import Attempt, MaybeSent, NotSent, Outcome, tracing_headers
from gateway.runners.http import credentials, replies
from gateway.runners.http.requests import Parts, RequestBuilder, with_query
from registry.catalog import LiveService
from registry.definitions import addresses
from registry.definitions.endpoints import Endpoint

_DEFAULT_HEADERS = {"Accept": "application/json, */*;q=0.5", "User-Agent": "Agent-Reach"}


class HttpRunner:
    def __init__(self, endpoint: Endpoint, service: LiveService) -> None:
        self.endpoint, self.service = endpoint, service
        self.origin = service.definition.origin
        self._builder = RequestBuilder(endpoint, service.definition)

    def prepare(self, arguments: dict[str, Any]) -> "PreparedRequest":
        return PreparedRequest(self, self._builder.build(arguments))

    def is_healthy(self, deadline: Deadline) -> bool:
        definition = self.service.definition
        if not definition.health_path:
            return True
        try:
            credential = credentials.for_service(self.service, deadline)
            probe = Parts("GET", addresses.full_path(definition.base_url, definition.health_path))
            return (
                200 <= http.send(self.request(probe, credential), deadline, internal=definition.internal).status < 300
            )
        except (http.Failed, credentials.Unavailable):
            return False

    def request(
        self, parts: Parts, credential: credentials.Credential, ours: dict[str, str] | None = None
    ) -> httpx.Request:
        layers = (_DEFAULT_HEADERS, parts.headers, ours or {}, credential.headers)
        headers = {name.lower(): (name, value) for layer in layers for name, value in layer.items()}
        url = self.origin + with_query(parts.target, credential.query)
        return httpx.Request(parts.method, url, headers=list(headers.values()), content=parts.body)


@dataclass(frozen=True)
class PreparedRequest:
    runner: HttpRunner
    parts: Parts

    def send(self, attempt: Attempt) -> Outcome:
        service = self.runner.service
        if not service.definition.allows(self.parts.target.partition("?")[0]):
            return NotSent("The path is outside those that the service allows.", permanent=True)
        try:
            credential = credentials.for_service(service, attempt.deadline)
            request = self.runner.request(self.parts, credential, tracing_headers(attempt))
            reply = http.send(
                request,
                attempt.deadline,
                internal=service.definition.internal,
                reuse=not attempt.is_write,
                linger=attempt.linger,
            )
        except credentials.Unavailable as error:
            return NotSent(str(error), error.permanent)
        except http.Failed as error:
            return MaybeSent(str(error), error.timed_out) if error.sent else NotSent(str(error), error.permanent)
        if reply.status == 401:
            credentials.forget(service, credential)
        return replies.answer(reply, credential.scrubber)

    def describe(self) -> str:
        auth = self.runner.service.definition.auth
        target, headers = self.parts.target, dict(self.parts.headers)
        if auth and auth.type == "query":
            target += f"{'&' if '?' in target else '?'}{auth.name}={HIDDEN}"
        elif auth:
            headers[auth.name or "Authorization"] = HIDDEN
        head = [
            f"{self.parts.method} {self.runner.origin}{target}",
            *(f"{name}: {value}" for name, value in headers.items()),
        ]
        return "\n".join([*head, "", self.parts.body.decode()] if self.parts.body else head)
