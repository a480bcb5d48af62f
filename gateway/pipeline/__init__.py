"""The order of one call. Every entry point goes through `run`."""

import logging

from audit import database
from gateway import builtin_tools, policy
from gateway.call import Asked, Call
from gateway.caller import Caller
from gateway.envelope import Envelope, Result, Stopped
from gateway.ledger import repeats
from gateway.limits import rates
from gateway.observing.calls import observed
from gateway.pipeline import holding, intake, lookups, sending
from gateway.recording import record
from gateway.results.presenting import with_fallback

logger = logging.getLogger(__name__)


def execute(caller: Caller, asked: Asked) -> Envelope:
    return run(Call(caller, asked))


@observed
def run(call: Call) -> Envelope:
    """Raises only if the call cannot be audited, and then nothing more is sent."""
    try:
        result = _stages(call)
    except Stopped as stop:
        if isinstance(stop, repeats.Repeated):
            repeats.keep_key(call)
        result = with_fallback(call, stop.result)
    except database.FAILURES:
        raise
    except Exception:
        logger.exception("Call %s failed", call.id)
        result = sending.FAULT
    if not call.recorded:
        record(call, result)
    return call.envelope(result)


def _stages(call: Call) -> Result:
    intake.parse(call)
    if own := builtin_tools.answer(call):
        return own
    intake.find_tool(call)
    policy.check_caller(call)
    intake.fit_arguments(call)
    policy.check_rules(call)
    call.watch.lap("validate")
    repeats.stop_if_repeated(call)
    if call.asked.dry_run:
        return Result(
            status="ok", data={"arguments": call.model_arguments, "needs_approval": holding.needs_approval(call)}
        )
    rates.take(call)
    lookups.check_entities(call)
    if holding.needs_approval(call):
        return holding.hold(call)
    return sending.read(call) if call.definition.is_read else sending.write(call)
