"""Keeps successful reads, and lets identical reads in flight share one request."""

import json
import logging
import threading
import uuid
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress

from audit import database, signatures
from gateway.call import Call
from gateway.envelope import Refused, Result
from gateway.limits import slots
from gateway.limits.store import StoreDown, store
from reach.strict_json import canonical
from registry import encryption, expressions

logger = logging.getLogger(__name__)

MAX_CHARS = 5_000_000
# Longer than any ttl, so an epoch outlives everything cached before it.
EPOCH_SECONDS = 2 * 10**8

_flights: dict[str, Future[Result]] = {}
_flights_lock = threading.Lock()


def through(call: Call, fetch: Callable[[Call], Result]) -> Result:
    """The cache is a saving, not a guard: when it cannot be used, the service is asked."""
    if not call.definition.cache.seconds:
        return fetch(call)
    try:
        key = _key(call)
        kept = _kept(call, key)
    except (StoreDown, expressions.Failed):
        return fetch(call)
    return kept or _share_flight(call, key, fetch)


def drop(service_id: int | None) -> None:
    """Moves the service's epoch, which is part of every key. A read still in flight is then kept under a dead key."""
    try:
        store().put(f"epoch:{service_id}", uuid.uuid4().hex, EPOCH_SECONDS)
    except (StoreDown, *database.FAILURES):
        logger.warning("The cached reads of service %s could not be dropped, and last until they expire", service_id)


def _key(call: Call) -> str:
    cache, caller, service = call.definition.cache, call.caller, call.tool.service
    arguments = expressions.evaluate(cache.key_by, call.variables) if cache.key_by else call.arguments
    injected = {name: call.arguments[name] for name in call.definition.inject}
    who = [caller.agent.tenant_id, caller.agent.id, caller.person_id, None if cache.shared else caller.user_id]
    what = [call.tool.revision_id, service and service.version, store().get(f"epoch:{call.tool.service_id}")]
    return f"read:{signatures.digest(canonical([who, what, arguments, injected]))}"


def _kept(call: Call, key: str) -> Result | None:
    stored = store().get(key)
    call.watch.lap("cache")
    if stored is None:
        return None
    try:
        result: Result = json.loads(encryption.decrypt(stored))
    except encryption.Undecryptable:  # kept in Redis before its key was dropped
        return None
    call.cached = True
    return result


def _share_flight(call: Call, key: str, fetch: Callable[[Call], Result]) -> Result:
    own: Future[Result] = Future()
    with _flights_lock:
        flight = _flights.setdefault(key, own)
    if flight is not own:
        return _follow(call, flight)
    try:
        own.set_result(_lead(call, key, fetch))
    except Exception as error:
        own.set_exception(error)
    finally:
        del _flights[key]
    return own.result()


def _follow(call: Call, flight: Future[Result]) -> Result:
    try:
        result = flight.result(call.deadline.left + slots.GRACE_SECONDS)
    except TimeoutError:
        raise Refused("timeout", "The service did not answer in time.") from None
    call.cached = result["status"] == "ok"
    return result


def _lead(call: Call, key: str, fetch: Callable[[Call], Result]) -> Result:
    # The slot makes the leaders of other processes wait, and then find the answer kept.
    with slots.holding(key, 1, call):
        with suppress(StoreDown):
            if kept := _kept(call, key):
                return kept
        result = fetch(call)
        if result["status"] == "ok" and len(text := json.dumps(result)) <= MAX_CHARS:
            with suppress(StoreDown):
                store().put(key, encryption.encrypt(text), call.definition.cache.seconds)
        return result
