"""Runs a batch. Each call goes through the pipeline, and one that is skipped is audited too."""

import contextvars
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from gateway import pipeline
from gateway.batches import plan
from gateway.batches.plan import Source, Step
from gateway.call import Asked, Call
from gateway.caller import Caller
from gateway.envelope import Envelope, Refused, Result
from gateway.ledger import entries, repeats
from gateway.observing.calls import observed
from gateway.pipeline import intake
from gateway.recording import record
from gateway.results import paging, stored
from reach import strict_json
from registry import catalog

AT_ONCE = 5
MAX_INPUT_CHARS = 1_000_000


@dataclass(frozen=True)
class _Done:
    envelope: Envelope
    # Kept only where a later call takes an input from it.
    whole_data: Any = None

    @property
    def succeeded(self) -> bool:
        return self.envelope["status"] in ("ok", "duplicate")


def run(caller: Caller, steps: list[Step], *, parallel: bool) -> list[Envelope]:
    """The envelopes, in the order asked. Raises BadPlan, and then nothing has run."""
    batch = _Batch(caller, steps, parallel)
    if parallel:
        batch.run_in_parallel()
    else:
        batch.run_in_order()
    return [batch.done[place].envelope for place in range(len(steps))]


class _Batch:
    def __init__(self, caller: Caller, steps: list[Step], parallel: bool) -> None:
        self.caller, self.steps = caller, steps
        self.needs = plan.prerequisites(steps, parallel=parallel)
        self.sources = {source.id for step in steps for source in step.inputs.values()}
        self.done: dict[int, _Done] = {}

    def run_in_order(self) -> None:
        for place in range(len(self.steps)):
            self.done[place] = self._run(place, writes=all(each.succeeded for each in self.done.values()))

    def run_in_parallel(self) -> None:
        order = plan.sorter(self.needs)
        order.prepare()
        running: dict[Future[_Done], int] = {}
        threads = ThreadPoolExecutor(AT_ONCE, thread_name_prefix="batch")
        try:
            while order.is_active():
                for place in sorted(order.get_ready()):
                    running[threads.submit(contextvars.copy_context().run, self._run, place)] = place
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    place = running.pop(future)
                    self.done[place] = future.result()
                    order.done(place)
        finally:
            # After a call that could not be audited, nothing more starts.
            threads.shutdown(cancel_futures=True)

    def _run(self, place: int, writes: bool = True) -> _Done:
        step = self.steps[place]
        # A batch can take minutes, and must not outlive its key or its grants.
        key = catalog.current().keys.get(self.caller.key_digest)
        call = Call(replace(self.caller, agent=key.agent) if key and key.agent else self.caller, _keyed(step, place))
        try:
            if not key:
                raise Refused("forbidden", "The key was revoked while the batch ran.")
            if step.unreadable:
                raise Refused("parse_error", step.unreadable)
            if self.needs[place] or not writes:
                call = self._cleared(call, place, writes)
        except Refused as refusal:
            return _Done(_refuse(call, refusal.result))
        envelope = pipeline.run(call)
        return _Done(envelope, call.whole_data if step.id in self.sources else None)

    def _cleared(self, call: Call, place: int, writes: bool) -> Call:
        """The call with its inputs filled in. Raises Refused if it is not to run."""
        inputs, needs = self.steps[place].inputs, self.needs[place]
        intake.parse(call)
        with suppress(Refused):
            intake.find_tool(call)
        if earlier := repeats.under_key(entries.key_digests(call)):
            # The reads before it may now answer otherwise, or fail, just because this call has run.
            sent = earlier.request["arguments"]
            values = {name: sent[name] for name in inputs if name in sent}
        elif failed := [name for name, other in needs.items() if not self.done[other].succeeded]:
            raise Refused("skipped", f'This call was not run, because the call "{failed[0]}" has not succeeded.')
        elif not writes and call.found and not call.definition.is_read:
            raise Refused("skipped", "This call was not run, because an earlier call of the batch has not succeeded.")
        elif inputs and call.asked.dry_run:
            raise Refused("skipped", "This call was not checked, because a dry run gives no data for its inputs.")
        else:
            values = {name: self._input(call, name, each, needs[each.id]) for name, each in inputs.items()}
        if not values:
            return Call(call.caller, call.asked)
        return Call(call.caller, replace(call.asked, name=call.name, arguments=call.arguments | values))

    def _input(self, call: Call, name: str, source: Source, place: int) -> Any:
        try:
            value = paging.selected(_whole_data(call.caller, self.done[place]), source.select)
        except paging.BadSelect as error:
            problem = str(error)
        except stored.NoSuchResult:
            problem = f'The whole result of the call "{source.id}" is no longer stored.'
        else:
            if value is None:
                problem = f'{source.select} finds nothing in the result of the call "{source.id}".'
            elif (
                strict_json.deeper_than(value, strict_json.MAX_DEPTH) or len(strict_json.dumps(value)) > MAX_INPUT_CHARS
            ):
                problem = f'{source.select} selects too much of the result of the call "{source.id}".'
            else:
                return value
        raise Refused("validation_error", f"{name}: {problem}", details=[{"field": name, "message": problem}])


def _keyed(step: Step, place: int) -> Asked:
    return replace(step.asked, idempotency_key=plan.key_at(step.asked.idempotency_key, place))


@observed
def _refuse(call: Call, result: Result) -> Envelope:
    # The call is read as far as it can be, so that the audit names the tool and masks its arguments.
    with suppress(Refused):
        intake.parse(call)
        intake.find_tool(call)
    record(call, result)
    return call.envelope(result)


def _whole_data(caller: Caller, source: _Done) -> Any:
    if not source.envelope.get("truncated"):
        return source.envelope["data"]
    if source.whole_data is not None:
        return source.whole_data
    return stored.load(caller, source.envelope.get("result_id", ""))
