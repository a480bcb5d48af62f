"""Token buckets. A call with no limit on it touches no store."""

import hashlib
import math
import time

from django.conf import settings

from gateway.call import Call
from gateway.envelope import Refused
from gateway.limits.store import StoreDown, store

Limit = tuple[str, object, int | None]

_WHOSE = {
    "gateway": "the gateway",
    "service": "this tool's service",
    "agent": "this agent",
    "tool": "this tool",
    "user": "this tool for this user",
    "session": "this tool in this conversation",
}


def take(call: Call) -> None:
    """From every bucket that the call is under, or from none."""
    limit, caller, tool = call.definition.rate_limit, call.caller, call.tool.id
    # Calls that name no user, or no session, share one bucket: leaving the name out is no way around the limit.
    user = (tool, caller.user_id or (caller.agent.id,))
    session = (tool, caller.agent.id, caller.session_id)
    own: list[Limit] = [
        _agents(call),
        ("tool", tool, limit.max_calls_per_minute),
        ("user", user, limit.per_user),
        ("session", session, limit.per_session),
    ]
    _take([*_shared(call), *own])


def take_for_agent(call: Call) -> None:
    """For a built-in tool, which has no limits of its own and reaches no service."""
    _take([_agents(call)])


def take_shared(call: Call) -> None:
    """For requests that the caller did not ask for: retries and lookups."""
    _take(_shared(call))


def wait_for_shared(call: Call) -> None:
    """For an approved call, which nobody is there to send again."""
    while True:
        try:
            return take_shared(call)
        except Refused as refusal:
            if (seconds := refusal.result.get("retry_after", math.inf)) >= call.time_to_start:
                raise
            time.sleep(seconds)


def limits_down() -> Refused:
    return Refused(
        "unavailable", "The limits of this tool cannot be checked just now, so nothing was sent.", retry_after=5
    )


def _agents(call: Call) -> Limit:
    return "agent", call.caller.agent.id, call.caller.agent.definition.rate_limit.max_calls_per_minute


def _shared(call: Call) -> list[Limit]:
    limits: list[Limit] = [("gateway", "", settings.REACH_CALLS_PER_MINUTE)]
    if service := call.tool.service:
        limits.append(("service", service.id, service.definition.rate_limit.max_calls_per_minute))
    return limits


def _take(limits: list[Limit]) -> None:
    # The rate is part of the key, so a changed limit starts full.
    buckets = {
        f"{scope}:{rate}:{hashlib.sha256(ascii(who).encode()).hexdigest()[:32]}": rate
        for scope, who, rate in limits
        if rate
    }
    try:
        refusal = store().take_tokens(buckets) if buckets else None
    except StoreDown:
        raise limits_down() from None
    if refusal:
        whose, seconds = _WHOSE[refusal[0].partition(":")[0]], math.ceil(refusal[1] * 10) / 10
        raise Refused(
            "rate_limited", f"Too many calls for {whose}. Try again in {seconds:g} seconds.", retry_after=seconds
        )
