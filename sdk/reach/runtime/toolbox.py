"""The tools of one conversation, local and the gateway's: which are offered, and how a step's calls are run."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from types import ModuleType
from typing import Any

from reach import formats, model_output
from reach.client import Client
from reach.client.exchange import run
from reach.client.routes import CallOptions
from reach.envelope import Envelope
from reach.formats import Offer, ProviderCall
from reach.runtime import local
from reach.runtime.model import Message
from reach.tools.functions import tools_in
from reach.tools.registry import ToolRegistry
from reach.tools.spec import CallContext, ToolSpec

# With more than this many, a model is offered only those that a search finds.
MAX_OFFERED = 40
FOUND_A_TURN = 10
MAX_KEPT = 10
MAX_QUERY_CHARS = 2000
MAX_CALLS_A_STEP = 20


class Toolbox:
    def __init__(self, gateway: Client | None, context: CallContext) -> None:
        self._gateway, self._context = gateway, context
        self._local = ToolRegistry()
        self._listed: list[Message] = []
        # Kept across turns, since "yes, do it" would find nothing.
        self._found: dict[str, Message] = {}

    def load(self, source: Any) -> None:
        if isinstance(source, ModuleType):
            if not (found := tools_in(source)):
                raise ValueError(f"The module {source.__name__} has no function marked with @reach_tool.")
            source = found.values()
        if isinstance(source, Iterable) and not isinstance(source, str):
            for each in source:
                self.load(each)
        else:
            self._local.register(source)

    def discover(self, words: str) -> None:
        if not self._gateway:
            return
        listing = run(self._gateway._ask("GET", "tools", format="openai"), self._gateway._http)
        if listing.get("discovery") != "search" and len(listing["tools"]) <= MAX_OFFERED:
            self._listed, self._found = listing["tools"], {}
        else:
            self._listed = []
            self._remember(self._gateway.search(words[:MAX_QUERY_CHARS], limit=FOUND_A_TURN, format="openai"))

    @property
    def offered(self) -> list[Message]:
        own = [
            formats.tool_entry("openai", Offer(each.name, each.description, each.parameters)) for each in self._enabled
        ]
        by_name = {each["function"]["name"]: each for each in (*self._listed, *self._found.values(), *own)}
        return list(by_name.values())

    def run(self, calls: list[ProviderCall], wait: float, options: CallOptions) -> Iterator[Envelope]:
        """In order. As in a batch, writes are skipped after a call that did not succeed."""
        healthy = True
        for is_remote, group in groupby(calls[:MAX_CALLS_A_STEP], self._is_remote):
            together = list(group)
            if is_remote and healthy:
                envelopes = self._run_there(together, wait, options)
                healthy = all(map(_succeeded, envelopes))
                yield from envelopes
                continue
            for call in together:
                # Which of the gateway's tools only read is not known here.
                envelope = _skipped(call) if is_remote else self._run_here(call, healthy)
                healthy &= _succeeded(envelope)
                yield envelope
        for call in calls[MAX_CALLS_A_STEP:]:
            yield local.envelope("skipped", call.name, error=f"Make at most {MAX_CALLS_A_STEP} calls at a time.")

    @property
    def _enabled(self) -> list[ToolSpec]:
        return [spec for spec in self._local if spec.enabled]

    def _remember(self, tools: list[Message]) -> None:
        newest = {each["function"]["name"]: each for each in tools}
        older = [(name, tool) for name, tool in self._found.items() if name not in newest]
        self._found = newest | dict(older[:MAX_KEPT])

    def _spec(self, call: ProviderCall) -> ToolSpec | None:
        specs = map(self._local.get, model_output.names_to_try(call.name))
        return next((spec for spec in specs if spec and spec.enabled), None)

    def _is_remote(self, call: ProviderCall) -> bool:
        return bool(self._gateway and not call.unreadable and not self._spec(call))

    def _run_there(self, calls: list[ProviderCall], wait: float, options: CallOptions) -> list[Envelope]:
        assert self._gateway
        asked = [{"name": call.name, "arguments": call.arguments} for call in calls]
        envelopes = self._gateway.batch(asked, wait=wait, **options)["results"]
        # The tokens were spent once.
        options.pop("usage", None)
        for envelope in envelopes:
            if "available_tools" in envelope:
                envelope["available_tools"] += [spec.name for spec in self._enabled]
        return envelopes

    def _run_here(self, call: ProviderCall, healthy: bool) -> Envelope:
        if call.unreadable:
            return local.envelope("parse_error", None, error=call.unreadable)
        if not (spec := self._spec(call)):
            error = "There is no tool with this name. Use one of available_tools, or answer without a tool."
            names = [each.name for each in self._enabled]
            return local.envelope("tool_not_found", call.name, error=error, available_tools=names)
        return local.run(spec, call.arguments, self._context) if healthy or spec.read_only else _skipped(call)


def _succeeded(envelope: Envelope) -> bool:
    return envelope["status"] in ("ok", "duplicate")


def _skipped(call: ProviderCall) -> Envelope:
    return local.envelope(
        "skipped", call.name, error="This call was not run, because an earlier one has not succeeded."
    )
