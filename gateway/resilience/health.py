"""A service's circuit breaker and pause, shared by all processes. A healthy service costs a call no query."""

import math
import time

from django.db.models import F

from audit import database
from gateway import signals
from gateway.call import Call
from gateway.envelope import Refused
from gateway.models import ServiceHealth
from registry.catalog import LiveService
from registry.freshness import Bell, Fresh
from registry.models import Service

# One wild Retry-After must not switch a service off for everyone for days.
MAX_PAUSE_SECONDS = 600
MAX_AGE_SECONDS = 0.5

BELL = Bell("health")


@database.reads
def _load(earlier: object) -> dict[int, ServiceHealth]:
    return ServiceHealth.objects.in_bulk()


_troubled = Fresh(BELL, _load, MAX_AGE_SECONDS)


def wait_out_pause(call: Call) -> None:
    if not (seconds := pause_left(call.tool.service)):
        return
    if seconds >= call.time_to_start:
        seconds = math.ceil(seconds)
        raise Refused(
            "rate_limited", f"The service asked for a pause. Try again in {seconds} seconds.", retry_after=seconds
        )
    time.sleep(seconds)
    call.watch.lap("queue")


def pause_left(service: LiveService | None) -> float:
    return health.pause_left if (health := _health(service)) else 0


def pass_breaker(call: Call) -> None:
    service = call.tool.service
    if not service or not (health := _health(service)) or not health.open_until:
        return
    left = health.open_until - time.time()
    if left > 0 or not _claim_trial(health, call.deadline.left):
        seconds = math.ceil(min(max(left, 1), service.definition.breaker.reset_seconds))
        error = f"The service keeps failing, so nothing was sent. Try again in {seconds} seconds."
        raise Refused("unavailable", error, retry_after=seconds)


def is_open(service: LiveService | None) -> bool:
    return bool((health := _health(service)) and health.open_until)


def note_success(service: LiveService) -> None:
    if (health := _health(service)) and health.failures:
        _close(service)


@database.writes
def note_failure(service: LiveService) -> None:
    if not (health := _locked(service)):
        return
    breaker, was_open = service.definition.breaker, bool(health.open_until)
    health.failures += 1
    if health.failures >= breaker.failures:
        health.open_until = time.time() + breaker.reset_seconds
    health.save()
    if health.open_until and not was_open:
        signals.breaker_opened.send(ServiceHealth, service_id=service.id)


@database.writes
def pause(service: LiveService, seconds: float) -> None:
    if health := _locked(service):
        health.paused_until = max(health.paused_until, time.time() + min(seconds, MAX_PAUSE_SECONDS))
        health.save()


@database.writes
def forget_recovered() -> None:
    ServiceHealth.objects.filter(failures=0, paused_until__lt=time.time()).delete()
    ServiceHealth.objects.exclude(version=F("service__version")).delete()


def _health(service: LiveService | None) -> ServiceHealth | None:
    health = service and _troubled.get().get(service.id)
    return health if service and health and health.version == service.version else None


@database.writes
def _claim_trial(health: ServiceHealth, seconds: float) -> bool:
    """Keeps the breaker open to others for as long as the trial may take."""
    BELL.ring_on_commit()
    due = ServiceHealth.objects.filter(pk=health.pk, open_until__gt=0, open_until__lte=time.time())
    return bool(due.update(open_until=time.time() + seconds))


@database.writes
def _close(service: LiveService) -> None:
    BELL.ring_on_commit()
    ServiceHealth.objects.filter(pk=service.id, version=service.version).update(failures=0, open_until=0)


def _locked(service: LiveService) -> ServiceHealth | None:
    """None if the service has been edited or deleted since the call began."""
    database.lock(f"health {service.id}")
    BELL.ring_on_commit()
    if not Service.objects.filter(pk=service.id, version=service.version).exists():
        return None
    current = ServiceHealth.objects.filter(pk=service.id, version=service.version).first()
    return current or ServiceHealth(service_id=service.id, version=service.version)
