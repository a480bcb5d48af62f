from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import grpc
from django.utils import translation

from audit.masking import HIDDEN
from gateway.egress.deadline import Deadline
from gateway.runners.base import Attempt, Ended, NotSent, Outcome, tracing_headers
from gateway.runners.grpc import channels, reflection, statuses
from gateway.runners.grpc.messages import Messages
from gateway.runners.http import credentials
from reach import strict_json
from reach.arguments import BadArguments
from registry.catalog import LiveService
from registry.definitions.targets import Procedure
from registry.protobuf.descriptors import Descriptors, Unusable, uploaded

# How long what a server said of itself is believed.
REFLECTION_SECONDS = 60
_PASSING = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED, grpc.StatusCode.RESOURCE_EXHAUSTED)


class GrpcRunner:
    def __init__(self, target: Procedure, service: LiveService) -> None:
        self.target, self.service = target, service
        self._known: tuple[Messages, Deadline] | None = None

    def prepare(self, arguments: dict[str, Any]) -> "PreparedCall":
        if self.service.definition.descriptor_set or (self._known and self._known[1].left):
            # Only to refuse early. Asking the server is left until the call may be sent.
            with suppress(Ended):
                self.messages(Deadline(0)).encode(arguments)
        return PreparedCall(self, arguments)

    def is_healthy(self, deadline: Deadline) -> bool:
        return True

    def messages(self, deadline: Deadline) -> Messages:
        """Raises Ended."""
        if not (known := self._known) or not known[1].left:
            try:
                with translation.override("en"):
                    messages = Messages(self.descriptors(deadline), self.target.method)
            except Unusable as error:
                raise Ended(NotSent(str(error), permanent=True)) from None
            known = self._known = messages, Deadline.after(REFLECTION_SECONDS)
        return known[0]

    def descriptors(self, deadline: Deadline) -> Descriptors:
        """Raises Ended or Unusable."""
        if encoded := self.service.definition.descriptor_set:
            return uploaded(encoded)
        try:
            with self.line(deadline, reuse=False) as (channel, credential):
                name = self.target.method.partition("/")[0]
                return reflection.reflect(channel, name, _metadata(credential.headers), deadline)
        except grpc.RpcError as error:
            reason = f"The server answered the request for its descriptors with {error.code().name}."
            raise Ended(NotSent(reason, permanent=error.code() not in _PASSING)) from None

    @contextmanager
    def line(self, deadline: Deadline, *, reuse: bool) -> Iterator[tuple[grpc.Channel, credentials.Credential]]:
        try:
            credential = credentials.for_service(self.service, deadline)
        except credentials.Unavailable as error:
            raise Ended(NotSent(str(error), error.permanent)) from None
        with channels.connected(self.service, deadline, reuse=reuse) as channel:
            try:
                yield channel, credential
            except grpc.RpcError as error:
                if error.code() is grpc.StatusCode.UNAUTHENTICATED:
                    credentials.forget(self.service, credential)
                raise


@dataclass(frozen=True)
class PreparedCall:
    runner: GrpcRunner
    arguments: dict[str, Any]

    def send(self, attempt: Attempt) -> Outcome:
        if not self.runner.service.definition.allows(f"/{self.runner.target.method}"):
            return NotSent("The method is outside those that the service allows.", permanent=True)
        try:
            messages = self.runner.messages(attempt.deadline)
            return self._call(messages, messages.encode(self.arguments), attempt)
        except Ended as end:
            return end.outcome
        except BadArguments as error:
            return NotSent(str(error), permanent=True)

    def _call(self, messages: Messages, request: bytes, attempt: Attempt) -> Outcome:
        try:
            with self.runner.line(attempt.deadline, reuse=not attempt.is_write) as (channel, credential):
                if not (seconds := attempt.deadline.left):
                    return NotSent("The service accepted no connection in time.")
                call: Any = channel.unary_unary(f"/{self.runner.target.method}")
                reply = call(
                    request, timeout=seconds, metadata=_metadata(tracing_headers(attempt) | credential.headers)
                )
        except grpc.RpcError as error:
            # Only a kept channel can fail like this. A proxy might relay the same words, so a write never trusts them.
            if not attempt.is_write and (error.details() or "").startswith("failed to connect to all addresses"):
                return NotSent("The service accepted no connection.")
            return statuses.outcome_of(error, credential.scrubber)
        return messages.answer(reply, credential.scrubber)

    def describe(self) -> str:
        service = self.runner.service.definition
        login = [f"{(service.auth.name or 'authorization').lower()}: {HIDDEN}"] if service.auth else []
        return "\n".join(
            [f"{service.origin}/{self.runner.target.method}", *login, "", strict_json.dumps(self.arguments)]
        )


def _metadata(headers: dict[str, str]) -> tuple[tuple[str, str], ...]:
    return tuple((name.lower(), value) for name, value in headers.items())
