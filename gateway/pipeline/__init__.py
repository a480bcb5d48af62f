"""The order of one call. Every entry point goes through `execute`."""

from gateway import policy
from gateway.call import Asked, Call
from gateway.caller import Caller
from gateway.envelope import Envelope, Refused, Result
from gateway.pipeline import intake
from gateway.recording import record
from gateway.runners.base import Answered, Attempt, MaybeSent, Verdict


def execute(caller: Caller, asked: Asked) -> Envelope:
    return run(Call(caller, asked))


def run(call: Call) -> Envelope:
    try:
        intake.parse(call)
        intake.find_tool(call)
        policy.check_caller(call)
        intake.fit_arguments(call)
        policy.check_rules(call)
        call.watch.lap("validate")
        result = Result(status="ok") if call.asked.dry_run else _send(call)
    except Refused as refusal:
        result = refusal.result
    record(call, result)
    return call.envelope(result)


def _send(call: Call) -> Result:
    assert call.prepared
    call.attempts += 1
    outcome = call.prepared.send(Attempt(call.id, call.caller, call.deadline, not call.definition.is_read))
    call.watch.lap("run")
    if isinstance(outcome, Answered):
        if outcome.verdict is Verdict.OK:
            return Result(status="ok", data=outcome.data)
        return Result(status="error", error=f"{outcome.reason} {outcome.data}")
    if isinstance(outcome, MaybeSent):
        return Result(status="timeout" if outcome.timed_out else "error", error=outcome.reason)
    return Result(status="error" if outcome.permanent else "unavailable", error=outcome.reason)
