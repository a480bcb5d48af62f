"""Impatient callers: whatever gets no answer is sent again, to any node."""

import itertools
import random
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import httpx

TOOLS = ("read", "limited_read", "write", "held_write")
# Shorter than the duplicate window, which is all that protects a write with no key.
PATIENCE_SECONDS = 20
# Keeps writes in flight for a kill to find.
WRITE_SECONDS = 0.1

Envelope = dict[str, Any]


@dataclass
class Callers:
    urls: list[str]
    agent_key: str
    reviewer_key: str
    # Every envelope that a call got, with the call's number.
    answers: list[tuple[int, Envelope]] = field(default_factory=list)
    seen: Counter[str] = field(default_factory=Counter)
    stopping: threading.Event = field(default_factory=threading.Event)
    _numbers: Any = field(default_factory=itertools.count)
    _client: httpx.Client = field(default_factory=lambda: httpx.Client(timeout=60, trust_env=False))

    def keep_calling(self, chance: random.Random) -> None:
        while not self.stopping.wait(0.02):
            self.call(chance.choice(TOOLS), chance.sample(self.urls, len(self.urls)), keyed=chance.random() < 0.5)

    def call(self, tool: str, urls: list[str], *, keyed: bool = True, seconds: float = WRITE_SECONDS) -> str:
        """Its last status. A held call is approved and waited for."""
        number = next(self._numbers)
        body = {"name": tool, "arguments": {"number": number, "seconds": seconds}}
        body |= {"idempotency_key": str(number)} if keyed else {}
        envelope = self._insist(urls, "POST", "/reach/execute", self.agent_key, body)
        if envelope:
            self.answers.append((number, envelope))
        if envelope and envelope["status"] == "pending_approval":
            path = f"/reach/calls/{envelope['call_id']}"
            self._insist(urls, "POST", f"{path}/decision", self.reviewer_key, {"decision": "approve"})
            if envelope := self._insist(urls, "GET", f"{path}?wait=10", self.agent_key):
                self.answers.append((number, envelope))
        status = envelope["status"] if envelope else "gave up"
        self.seen[status] += 1
        return str(status)

    def _insist(self, urls: list[str], method: str, path: str, key: str, body: Any = None) -> Envelope | None:
        end = time.monotonic() + PATIENCE_SECONDS
        for url in itertools.takewhile(lambda _: time.monotonic() < end, itertools.cycle(urls)):
            try:
                reply = self._client.request(method, url + path, json=body, headers={"Authorization": f"Bearer {key}"})
            except httpx.TransportError:
                self.seen["lost connection"] += 1
            else:
                # 409: a decision that was taken, although its reply was lost.
                if reply.status_code in (200, 409):
                    return dict(reply.json())
                self.seen[f"HTTP {reply.status_code}"] += 1
            time.sleep(0.2)
        return None
