import json

import pytest
from django.conf import settings

from tests.support.world import user

TRACEPARENT = f"00-{'a' * 32}-{'b' * 16}-01"


def refusal(world, body, headers=None):
    response = world.request("POST", "/reach/execute", body, headers=headers)
    return response.status_code, response.json().get("code")


@pytest.mark.parametrize(
    ("code", "bodies"),
    [
        ("invalid_json", [b"", b"{", b"\xff", b'{"name": "a", "name": "b"}', b"[" * 65 + b"]" * 65]),
        ("invalid_request", [[], {}, {"name": 1}, {"name": "a", "model_output": "b"}, {"name": "a", "dryrun": True}]),
        ("invalid_request", [{"name": "a", **user(name)} for name in ("a\n", "a" * 201, "\ud800", 1.5)]),
        ("invalid_request", [{"name": "a", "\ud800": 1}, {"name": "a", **user("u", attributes={"n": float("nan")})}]),
    ],
)
def test_a_malformed_body_is_refused_and_audited(world, code, bodies):
    assert [refusal(world, body) for body in bodies] == [(400, code)] * len(bodies)
    assert [row.status for row in world.audit()] == ["bad_request"] * len(bodies)


def test_a_body_may_reach_the_limit_but_not_pass_it(world):
    body = b'{"name": "a"}'.ljust(settings.REACH_MAX_BODY_BYTES)

    assert [refusal(world, body), refusal(world, body + b" ")] == [(200, None), (413, "body_too_large")]


def test_half_of_a_surrogate_pair_from_a_model_still_gets_an_envelope(world):
    for body in ({"name": "a\ud83d"}, {"model_output": "Hello \ud83d"}, {"name": "a", "intent": "\ud83d\x00"}):
        assert world.post("/reach/execute", body)["status"] in ("tool_not_found", "parse_error")


def test_an_unknown_route_or_method_is_answered_in_json(world):
    replies = [world.request("GET", path) for path in ("/reach/nothing", "/reach/execute/")]

    assert [(each.status_code, each.json()["code"]) for each in replies] == [
        (404, "not_found"),
        (405, "method_not_allowed"),
    ]


@pytest.mark.parametrize("header", ["Reach-User-Id", "Reach-Session-Id", "Reach-Roles", "Idempotency-Key"])
def test_a_header_must_agree_with_the_body(world, header):
    body = {"name": "a", "idempotency_key": "7", **user(7, "7", session_id="7")}

    assert refusal(world, body, {header: "7"}) == (200, None)
    assert refusal(world, body, {header: "8"}) == (400, "context_mismatch")


def test_only_roles_that_the_agent_may_vouch_for_count(world):
    world.publish("for_support", permission={"roles": ["support"]})
    world.publish("for_finance", permission={"roles": ["finance"]})
    roles = {"Reach-Roles": "finance, support"}

    listed = world.get("/reach/tools", headers=roles | {"Reach-User-Id": "u1"})["tools"]

    assert [each["name"] for each in listed] == ["for_support"]
    assert world.get("/reach/tools", headers=roles)["tools"] == []


def test_only_the_request_and_trace_ids_of_the_callers_headers_go_upstream(world):
    world.publish("stock", retries=0)
    headers = {"X-Request-Id": "r1", "traceparent": TRACEPARENT, "Cookie": "a=1", "Reach-User-Id": "end-user"}

    envelope = world.call("stock", headers=headers)

    sent, (row,) = world.upstream.only.headers, world.audit(envelope)
    assert (sent["x-request-id"], sent["traceparent"][:35]) == ("r1", TRACEPARENT[:35])
    assert not any(text in json.dumps(sent) for text in ("a=1", "end-user", world.key))
    assert (envelope["meta"]["request_id"], row.request_id, row.trace_id) == ("r1", "r1", "a" * 32)
