"""OpenTelemetry spans. Imported only when an endpoint is set. They hold no arguments, results or end users."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import cache
from multiprocessing.util import Finalize
from threading import Lock

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import Span, SpanKind, StatusCode, Tracer, set_span_in_context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from gateway.call import Call
from gateway.runners.base import Answered, Outcome

_FAILURES = ("error", "timeout", "unavailable", "unknown")
_w3c = TraceContextTextMapPropagator()
_starting = Lock()


def call_span(call: Call) -> AbstractContextManager[Span]:
    return _span(call, "execute_tool", SpanKind.SERVER)


def attempt_span(call: Call, service: str) -> AbstractContextManager[Span]:
    return _span(call, f"send {service or call.tool.name}", SpanKind.CLIENT)


def describe_call(span: Span, call: Call, status: str) -> None:
    if call.found:
        span.update_name(f"execute_tool {call.found.name}")
        span.set_attribute("gen_ai.tool.name", call.found.name)
    span.set_attributes(
        {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.agent.name": call.caller.agent.name,
            "reach.tenant": call.caller.agent.tenant,
            "reach.call_id": call.id,
            "reach.request_id": call.caller.request_id,
            "reach.status": status,
            "reach.cached": call.cached,
            "reach.replayed": call.replayed,
            **{f"reach.stage_ms.{stage}": took for stage, took in call.watch.stages.items()},
        }
    )
    if status in _FAILURES:
        span.set_status(StatusCode.ERROR)


def describe_attempt(span: Span, call: Call, outcome: Outcome, name: str) -> None:
    span.set_attributes({"gen_ai.tool.name": call.tool.name, "reach.attempt": call.attempts, "reach.outcome": name})
    if isinstance(outcome, Answered):
        span.set_attribute("reach.upstream_code", outcome.code)
    if name != "ok":
        span.set_status(StatusCode.ERROR)


@contextmanager
def _span(call: Call, name: str, kind: SpanKind) -> Iterator[Span]:
    """The span takes the caller's place as the parent, so lookups, runners and the ledger pass it on unaware."""
    caller, carrier = call.caller, {"traceparent": call.caller.traceparent}
    with _starting:
        tracer = _tracer(os.getpid())
    span = tracer.start_span(name, _w3c.extract(carrier), kind)
    _w3c.inject(carrier, set_span_in_context(span))
    call.caller = replace(caller, traceparent=carrier["traceparent"])
    try:
        yield span
    except Exception as error:
        span.set_attribute("error.type", type(error).__name__)
        span.set_status(StatusCode.ERROR)
        raise
    finally:
        call.caller = caller
        span.end()


@cache
def _tracer(process_id: int) -> Tracer:
    named = Resource.create().attributes["service.name"]
    resource = Resource.create({"service.name": "agent-reach"} if str(named).startswith("unknown_service") else {})
    provider = TracerProvider(resource=resource, shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    # Web processes and the worker are children of multiprocessing, which runs no atexit handler.
    Finalize(None, provider.shutdown, exitpriority=0)
    return provider.get_tracer("agent-reach")
