"""Watches calls and attempts from outside, so that the pipeline has no line about any of this."""

import logging
from collections.abc import Callable
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

from django.conf import settings

from gateway.call import Call
from gateway.observing import metrics
from gateway.observing.requests import current_id
from gateway.runners.base import Answered, NotSent, Outcome

P = ParamSpec("P")
R = TypeVar("R")

logger = logging.getLogger("gateway.calls")


def observed(run: Callable[Concatenate[Call, P], R]) -> Callable[Concatenate[Call, P], R]:
    """For a function that takes a call to its result or envelope, or to None if another process got there first."""

    @wraps(run)
    def wrapper(call: Call, /, *args: P.args, **kwargs: P.kwargs) -> R:
        earlier_id = current_id.set(call.caller.request_id)
        try:
            if not settings.REACH_TRACING:
                return _noted(call, run(call, *args, **kwargs))
            from gateway.observing import tracing

            with tracing.call_span(call) as span:
                result = run(call, *args, **kwargs)
                if isinstance(result, dict):
                    tracing.describe_call(span, call, result["status"])
                return _noted(call, result)
        finally:
            current_id.reset(earlier_id)

    return wrapper


def observed_attempt(send: Callable[[Call], Outcome]) -> Callable[[Call], Outcome]:
    @wraps(send)
    def wrapper(call: Call) -> Outcome:
        if settings.REACH_TRACING:
            from gateway.observing import tracing

            with tracing.attempt_span(call, _service(call)) as span:
                outcome = send(call)
                tracing.describe_attempt(span, call, outcome, _named(outcome))
        else:
            outcome = send(call)
        metrics.count(metrics.ATTEMPTS, call.caller.agent.tenant, _service(call), _named(outcome))
        return outcome

    return wrapper


def _noted(call: Call, result: R) -> R:
    if not isinstance(result, dict):
        return result
    caller, status, milliseconds = call.caller, result["status"], call.watch.milliseconds
    tenant, tool, service = caller.agent.tenant, call.found.name if call.found else "", _service(call)
    metrics.count(metrics.CALLS, tenant, tool, status)
    metrics.observe(metrics.DURATION, milliseconds / 1000, tenant, service)
    if call.cached:
        metrics.count(metrics.CACHED, tenant, service)
    if logger.isEnabledFor(logging.INFO):
        who = {"call_id": call.id, "trace_id": caller.traceparent[3:35], "tenant": tenant, "agent": caller.agent.name}
        what = {"tool": tool, "status": status, "attempts": call.attempts, "duration_ms": milliseconds}
        logger.info("call", extra={"fields": who | what})
    return result


def _service(call: Call) -> str:
    return call.found.service.definition.name if call.found and call.found.service else ""


def _named(outcome: Outcome) -> str:
    if isinstance(outcome, Answered):
        return outcome.verdict.name.lower()
    return "not_sent" if isinstance(outcome, NotSent) else "no_answer"
