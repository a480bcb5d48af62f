import time
from email.utils import formatdate

import pytest

from tests.support.processes import free_port
from tests.support.upstream import Answer

BROKEN = Answer(hang_up=True)
READ, WRITE, IDEMPOTENT = ({"route": "GET /x"}, {"route": "POST /x"}, {"route": "PUT /x", "is_idempotent": True})


@pytest.mark.parametrize(
    ("kind", "first", "status", "sent"),
    [
        (READ, Answer(status=503), "ok", 2),
        (READ, Answer(status=408), "ok", 2),
        (READ, BROKEN, "ok", 2),
        (READ, Answer(status=404), "error", 1),
        (READ, Answer(status=302), "error", 1),
        (WRITE, Answer(status=429), "ok", 2),
        (WRITE, Answer(status=503), "unknown", 1),
        (WRITE, Answer(status=400), "error", 1),
        (IDEMPOTENT, Answer(status=503), "ok", 2),
        (IDEMPOTENT, BROKEN, "ok", 2),
        (IDEMPOTENT, Answer(status=422), "error", 1),
    ],
)
def test_what_is_retried(world, kind, first, status, sent):
    world.publish("act", **kind)
    world.upstream.script(first, Answer({}))

    envelope = world.call("act")

    assert (envelope["status"], envelope["meta"]["attempts"], len(world.upstream.received)) == (status, sent, sent)


def test_an_idempotent_write_retries_under_one_key_and_stays_in_doubt_after_a_refusal(world):
    world.publish("act", **IDEMPOTENT)
    world.upstream.script(Answer(status=500), Answer(status=404))

    envelope = world.call("act")

    assert envelope["status"] == "unknown"
    assert [each.headers["idempotency-key"] for each in world.upstream.received] == [envelope["call_id"]] * 2


def test_a_write_that_found_no_connection_is_retried_and_is_unavailable(world):
    world.change_service(base_url=f"http://127.0.0.1:{free_port()}")
    world.publish("act", **WRITE, fallback_text="Try tomorrow.")

    envelope = world.call("act")

    assert (envelope["status"], envelope["retryable"], envelope["meta"]["attempts"]) == ("unavailable", True, 3)
    assert envelope["message"] == "Try tomorrow."


def test_a_read_that_outlasts_its_deadline_is_a_timeout(world):
    world.publish("act", endpoint={"timeout_ms": 150}, fallback_text="Try tomorrow.")
    world.upstream.script(Answer({"long": "x" * 500}, drip=0.05))

    envelope = world.call("act")

    assert (envelope["status"], envelope["message"]) == ("timeout", "Try tomorrow.")


def test_retry_after_is_waited_for(world):
    world.publish("act")
    world.upstream.script(Answer(status=429, headers={"Retry-After": "1"}), Answer({}))

    assert world.call("act")["status"] == "ok"
    assert world.upstream.received[1].at - world.upstream.received[0].at >= 1


@pytest.mark.parametrize("wait", [lambda: "120", lambda: formatdate(time.time() + 120, usegmt=True)])
def test_a_wait_past_the_deadline_is_passed_on_and_pauses_the_whole_service(world, wait):
    world.publish("act")
    world.publish("other", "POST /y")
    world.upstream.script(Answer(status=429, headers={"Retry-After": wait()}), Answer({}))

    envelopes = [world.call("act"), world.call("other")]

    assert [(each["status"], 100 < each["retry_after"] <= 120) for each in envelopes] == [("rate_limited", True)] * 2
    assert len(world.upstream.received) == 1


@pytest.mark.parametrize(("health", "paths"), [(200, ["/x", "/up", "/x"]), (503, ["/x", "/up"])])
def test_a_retry_is_made_only_if_the_health_probe_passes(world, health, paths):
    world.change_service(health_path="/up")
    world.publish("act", **READ)
    world.upstream.script(Answer(status=500), Answer({}, health), Answer({}))

    world.call("act")

    assert [each.path for each in world.upstream.received] == paths


def test_retries_draw_on_the_services_limit(world):
    world.change_service(rate_limit={"max_calls_per_minute": 2})
    world.publish("act", retries=5)
    world.upstream.script(Answer(status=500))

    assert world.call("act")["meta"]["attempts"] == len(world.upstream.received) == 2
