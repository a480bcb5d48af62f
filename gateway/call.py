"""One call on its way through the pipeline."""

import time
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from audit.ids import new_id
from gateway.caller import Caller
from gateway.egress.deadline import Deadline
from gateway.envelope import Envelope, Meta, Result
from gateway.runners.base import Answered, Outcome, Prepared
from reach.arguments import Repair
from reach.provenance import Sources
from registry.catalog import LiveTool
from registry.definitions import ToolDefinition

MAX_NOTED = 20


@dataclass(frozen=True)
class Asked:
    """Either a name with arguments, or a model's raw output."""

    name: str | None = None
    arguments: Any = None
    model_output: str | None = None
    idempotency_key: str = ""
    # With a key: also recognise an equal call that was made under another key, or none.
    dedupe: bool = False
    dry_run: bool = False
    intent: str = ""
    model: str = ""
    input_tokens: int | None = None
    output_tokens: int | None = None
    provenance: Sources | None = None


class Stopwatch:
    def __init__(self) -> None:
        self._began = self._last = time.perf_counter()
        self.stages: dict[str, float] = {}

    def lap(self, stage: str) -> None:
        now = time.perf_counter()
        self.stages[stage] = round(self.stages.get(stage, 0) + (now - self._last) * 1000, 2)
        self._last = now

    @property
    def milliseconds(self) -> float:
        return round((time.perf_counter() - self._began) * 1000, 2)


@dataclass
class Call:
    caller: Caller
    asked: Asked
    id: str = field(default_factory=new_id)
    watch: Stopwatch = field(default_factory=Stopwatch)
    # Filled in as the stages pass.
    name: str | None = None
    found: LiveTool | None = None
    # As the model gave them until they are repaired; from then on the one value that everything sees.
    arguments: dict[str, Any] = field(default_factory=dict)
    repairs: list[Repair] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)
    prepared: Prepared | None = None
    attempts: int = 0
    cached: bool = False
    replayed: bool = False
    # The service's last answer as it came, and its data once masked.
    answer: Answered | None = None
    reply: Any = None
    # A success's data, masked and selected but not trimmed.
    whole_data: Any = None
    late_answer: Future[Outcome] | None = None
    # Sensitive values of the call for which this one looks something up.
    also_hidden: list[str] = field(default_factory=list)
    # Whether the ledger has audited its outcome already.
    recorded: bool = False

    @property
    def tool(self) -> LiveTool:
        assert self.found, "Only stages after the tool was found may ask for it."
        return self.found

    @property
    def definition(self) -> ToolDefinition:
        return self.tool.definition

    @cached_property
    def deadline(self) -> Deadline:
        """Starts when it is first asked for, which is when the call begins to wait for the service."""
        return Deadline.after(self.definition.timeout_seconds)

    @property
    def time_to_start(self) -> float:
        """How long it may still wait. A write keeps some time back: sent in its last moment, it would end `unknown`."""
        reserve = 0 if self.definition.is_read else min(1, self.definition.timeout_seconds / 4)
        return max(0, self.deadline.left - reserve)

    @property
    def variables(self) -> dict[str, Any]:
        return self.caller.variables | {"args": self.arguments}

    @property
    def model_arguments(self) -> dict[str, Any]:
        """Those that a model may see again."""
        return {name: value for name, value in self.arguments.items() if name not in self.definition.inject}

    def envelope(self, result: Result) -> Envelope:
        meta = Meta(
            request_id=self.caller.request_id,
            duration_ms=self.watch.milliseconds,
            attempts=self.attempts,
            cached=self.cached,
            replayed=self.replayed,
        )
        if self.dropped:
            meta["dropped"] = [name[:100] for name in self.dropped[:MAX_NOTED]]
        if self.repairs:
            meta["repairs"] = [{"field": each.field, "change": each.change} for each in self.repairs[:MAX_NOTED]]
        return enveloped(result, self.name, self.id, meta)


def enveloped(result: Result, tool: str | None, call_id: str, meta: Meta) -> Envelope:
    fields: Any = {
        "status": result["status"],
        "tool": tool,
        "call_id": call_id,
        "data": None,
        "retryable": False,
        **result,
    }
    if "returns_mismatch" in fields:
        meta["returns_mismatch"] = fields.pop("returns_mismatch")
    envelope: Envelope = fields | {"meta": meta}
    return envelope
