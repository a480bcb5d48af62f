"""A conversation's events, on their way to the gateway's conversation_log."""

import logging
from typing import Any

from reach import strict_json
from reach.client import Client
from reach.client.connection import present
from reach.errors import GatewayError
from reach.formats.results import for_model
from reach.runtime.history import Result
from reach.runtime.model import Reply, readable

logger = logging.getLogger("reach")

MAX_CONTENT_CHARS = 10_000
# With the limit above, well under the gateway's limit on a request.
EVENTS_AT_ONCE = 10


class Reporter:
    def __init__(self, gateway: Client | None, session_id: str, model: str) -> None:
        self._gateway, self._session_id, self._model = gateway, session_id, model
        self._waiting: list[dict[str, Any]] = []

    def user(self, words: str) -> None:
        self._add("user", words)

    def model(self, reply: Reply, answer: str = "") -> None:
        calls = [{"name": call.name, "arguments": readable(call.arguments)} for call in reply.calls]
        content = answer or present({"text": reply.text or None, "tool_calls": calls})
        measures = {"model": self._model, "usage": reply.usage, "duration_ms": reply.milliseconds}
        self._add("final" if answer else "model", content, **measures)

    def tool(self, result: Result, **extra: Any) -> None:
        envelope = result.envelope
        measures = {"call_id": envelope["call_id"] or None, "duration_ms": envelope["meta"]["duration_ms"]}
        self._add("tool", for_model(envelope) | present(extra), **measures)

    def send(self) -> None:
        """The gateway audits calls itself, so a lost report must not cost the user an answer."""
        events, self._waiting = self._waiting, []
        try:
            for start in range(0, len(events) if self._gateway else 0, EVENTS_AT_ONCE):
                assert self._gateway
                self._gateway.log_events(self._session_id, events[start : start + EVENTS_AT_ONCE])
        except GatewayError as error:
            logger.warning("Part of conversation %s was not logged: %s", self._session_id, error)

    def _add(self, kind: str, content: Any, **measures: Any) -> None:
        if len(text := content if isinstance(content, str) else strict_json.dumps(content)) > MAX_CONTENT_CHARS:
            # JSON that is cut short could no longer be masked by its field names.
            content = f"{text[:MAX_CONTENT_CHARS]}…" if isinstance(content, str) else f"({len(text)} characters)"
        self._waiting.append(present({"kind": kind, "content": content, **measures}))
