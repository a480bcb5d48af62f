"""A small, bounded agent loop."""

import time
import uuid
from collections.abc import Mapping
from typing import Any, Self

from reach import provenance
from reach.client import Client
from reach.client.connection import checked_roles
from reach.client.routes import OPEN, CallOptions
from reach.envelope import Envelope
from reach.errors import GatewayError
from reach.runtime import local, prompts
from reach.runtime.history import History, Result
from reach.runtime.model import ContextFull, Model, Reply, readable
from reach.runtime.reporting import Reporter
from reach.runtime.toolbox import Toolbox
from reach.tools.spec import CallContext

MAX_INTENT_CHARS = 4000


class AgentRuntime:
    """One conversation between a user and a model that may call tools. Use it from one thread at a time.

    `gateway` is a Client, or an address whose key is in REACH_KEY. `context` is the end user, as the gateway takes it.
    """

    def __init__(
        self,
        api_key: str | None = None,
        *,
        model: str | None = None,
        base_url: str | None = None,
        gateway: Client | str | None = None,
        context: Mapping[str, Any] | None = None,
        system_prompt: str | None = None,
        provenance: bool = False,
        temperature: float | None = 0.1,
        max_steps: int = 8,
        context_tokens: int = 24_000,
        timeout: float = 120,
    ) -> None:
        if not isinstance(gateway, Client | str | None):
            raise TypeError("gateway is a Client or an address.")
        self._own_client = Client(gateway) if isinstance(gateway, str) else None
        client = self._own_client if isinstance(gateway, str) else gateway
        given = dict(client.with_context(**(context or {}))._context if client else context or {})
        self.session_id: str = given.setdefault("session_id", uuid.uuid4().hex)
        self._gateway = client.with_context(**given) if client else None
        self._model = Model(api_key, model, base_url, temperature, timeout)
        given["roles"] = checked_roles(given.get("roles", ()))
        self._tools = Toolbox(self._gateway, CallContext(**given))
        self._history, self._report = History(), Reporter(self._gateway, self.session_id, self._model.name)
        self._system_prompt, self._provenance = system_prompt, provenance
        self._max_steps, self._context_tokens = max_steps, context_tokens

    def load_tools(self, *sources: Any) -> None:
        """Each source is a module, a function, a ToolSpec, a ToolRegistry or a list of them."""
        self._tools.load(sources)

    @property
    def pending(self) -> list[Envelope]:
        """The held calls, as last seen."""
        return list({each.envelope["call_id"]: each.envelope for each in self._history.held}.values())

    def chat(self, text: str, *, wait: float = 0) -> str:
        """The model's answer. A call that is still held after `wait` seconds pauses the work: see `resume`."""
        if not text.strip():
            raise ValueError("Give the user's words.")
        self._tools.discover(text)
        self._refresh(0)
        news = self._history.news
        self._history.begin(text, f"{prompts.ended(news)}\n\n{text}" if news else text)
        self._report.user(text)
        return self._turn(wait)

    def resume(self, *, wait: float = 0) -> str | None:
        """Carries on once a held call has ended. None if none has within `wait` seconds."""
        end = time.monotonic() + wait
        self._refresh(wait)
        if not (news := self._history.news):
            return None
        self._history.begin("", prompts.ended(news))
        return self._turn(end - time.monotonic())

    def close(self) -> None:
        self._model.close()
        if self._own_client:
            self._own_client.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _turn(self, wait: float) -> str:
        turn, end = self._history.turns[-1], time.monotonic() + wait
        try:
            for _ in range(self._max_steps):
                if not (reply := self._ask(may_call=True)).calls:
                    break
                self._run_calls(reply, end - time.monotonic())
                if turn.held:
                    reply = self._ask(may_call=False)
                    break
            else:
                reply = self._ask(may_call=False)
            answer = reply.text or (prompts.WAITING if turn.held else prompts.NO_ANSWER)
            self._history.add({"role": "assistant", "content": answer})
            self._report.model(reply, answer)
            return answer
        finally:
            if len(turn.items) > 1:
                for result in self._history.news:
                    result.is_news = False
            else:
                # Nothing came of it, so it can be tried again.
                self._history.turns.pop()
            self._report.send()

    def _ask(self, *, may_call: bool) -> Reply:
        tools = self._tools.offered
        system = {"role": "system", "content": self._system_prompt or prompts.system_prompt(tools)}
        self._history.fit(self._context_tokens, [system, tools])
        while True:
            try:
                return self._model.ask([system, *self._history.messages], tools, may_call=may_call)
            except ContextFull:
                if not self._history.drop_oldest():
                    raise

    def _run_calls(self, reply: Reply, wait: float) -> None:
        sources = self._history.sources() if self._provenance else None
        intent = self._history.last_words[:MAX_INTENT_CHARS]
        options = CallOptions(intent=intent, model=self._model.name, usage=reply.usage, provenance=sources)
        self._history.add(reply.message)
        self._report.model(reply)
        # Now, so that the conversation is there for whoever reviews a call.
        self._report.send()
        unanswered = list(reply.calls)
        try:
            for envelope in self._tools.run(reply.calls, wait, options):
                result = Result(unanswered.pop(0), envelope)
                self._history.add(result)
                arguments = readable(result.call.arguments)
                marks = provenance.marks(arguments, sources) if sources and isinstance(arguments, dict) else None
                self._report.tool(result, provenance=marks)
        finally:
            # Providers refuse a conversation in which a call has no result.
            for call in unanswered:
                error = "The application was interrupted, and this call may or may not have run."
                self._history.add(Result(call, local.envelope("unknown", call.name, error=error)))

    def _refresh(self, wait: float) -> None:
        """Brings held calls up to date, waiting for any one to end."""
        end = time.monotonic() + wait
        while held := self._history.held:
            for result in held:
                left = 0 if self._history.news else max(end - time.monotonic(), 0)
                result.envelope = self._latest(result.envelope, left if len(held) == 1 else min(left, 1))
                if result.envelope["status"] not in OPEN:
                    self._report.tool(result)
                    result.is_news = True
            if self._history.news or time.monotonic() >= end:
                return

    def _latest(self, envelope: Envelope, wait: float) -> Envelope:
        assert self._gateway
        try:
            return self._gateway.get_call(envelope["call_id"], wait=wait)
        except GatewayError as error:
            if error.code != "not_found":
                raise
            return local.envelope("unknown", envelope["tool"], error="The gateway no longer shows this call.")
