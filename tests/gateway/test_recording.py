import json

import pytest

from tests.support.upstream import Answer
from tests.support.world import INTEGER, SECRET, TEXT, user

TRACE = "0af7651916cd43dd8448eb211c80319c"


def test_a_row_says_who_asked_for_what_and_how_it_went(world):
    world.publish("stock", "GET /stock", {"n": INTEGER})
    headers = {"X-Request-Id": "r-1", "traceparent": f"00-{TRACE}-b7ad6b7169203331-01"}
    usage = {"model": "m", "usage": {"input_tokens": 7, "output_tokens": 3}}

    envelope = world.call("stock", {"n": "5"}, headers=headers, intent="还有吗", **usage, **user("u1", session_id="s1"))

    (row,) = world.audit(envelope)
    assert (row.agent, row.user_id, row.session_id, row.request_id, row.trace_id) == ("bot", "u1", "s1", "r-1", TRACE)
    assert (row.tool_name, row.revision, row.intent, row.status, row.attempts) == ("stock", 1, "还有吗", "ok", 1)
    assert (json.loads(row.arguments), json.loads(row.result)) == ({"n": 5}, {"done": True})
    assert (row.repairs, row.model, row.input_tokens) == ("n: string to integer", "m", 7)
    assert {"validate", "run", "shape"} <= json.loads(row.stages).keys()


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ({"name": "none"}, "tool_not_found"),
        ({"name": "stock", "arguments": {"n": "x"}}, "validation_error"),
        ({"model_output": '{"name": "stock", "arguments": {"n": 1'}, "parse_error"),
        ({"name": "a\0b", "arguments": {"\0": "\ud800"}}, "tool_not_found"),
        ({"nam": "stock"}, "bad_request"),
    ],
)
def test_a_refused_call_has_its_row(world, body, status):
    world.publish("stock", "GET /stock", {"n": INTEGER})

    world.request("POST", "/reach/execute", body)

    assert ([row.status for row in world.audit()], world.upstream.received) == ([status], [])


@pytest.mark.parametrize(("name", "status"), [("pay", 200), ("pay", 400), ("pya", 200)])
def test_no_row_holds_a_credential_a_sensitive_value_or_a_phone_number(world, name, status):
    world.publish("pay", "POST /pay", {"pin": TEXT, "note": TEXT}, sensitive=["pin"])
    world.upstream.script(lambda request: Answer({"saw": request.body.decode(), "as": request.headers}, status))

    envelope = world.call(name, {"pin": "zq-8841", "note": "DD2024001 13800138000"}, intent="My PIN is zq-8841")

    rows = str([vars(row) for row in world.audit()])
    assert "DD2024001" in rows
    assert not any(value in rows for value in (SECRET, "zq-8841", "13800138000"))
    assert SECRET not in str(envelope)


@pytest.mark.parametrize("value", ["Hidden Road, 13800138000", "Hidden " * 500, "Hi"], ids=["phone", "long", "short"])
@pytest.mark.parametrize("route", ["GET /send", "POST /send"])
def test_no_part_of_a_sensitive_value_returns_in_the_result(world, value, route):
    world.publish("send", route, {"to": TEXT}, sensitive=["to"])
    world.upstream.script(Answer({"to" if len(value) < 4 else "echo": value}))

    world.call("send", {"to": value})

    assert "Hi" not in str([row.result for row in world.audit()])
