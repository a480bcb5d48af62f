import pytest

from audit.models import ConversationLog
from tests.support.world import TEXT, user

PATH = "/reach/conversations/会话-1/events"
HELLO = {"kind": "user", "content": "Hello"}


def rows(world):
    return list(ConversationLog.objects.filter(tenant=world.tenant.name).order_by("pk"))


def test_events_are_recorded_in_order_and_masked(world):
    world.publish("pay", "POST /pay", {"pin": TEXT}, sensitive=["pin"])
    usage = {"input_tokens": 12, "output_tokens": 3, "total_tokens": 15}
    events = [
        {"kind": "user", "content": "我的电话是13800138000"},
        {"kind": "model", "content": {"arguments": '{"pin": "4711"}'}, "model": "m1", "usage": usage},
        {"kind": "final", "content": "Paid.\x00"},
    ]

    assert world.post(PATH, {"events": events, **user("u1")}) == {"recorded": 3}

    assert [(row.kind, row.content, row.model, row.input_tokens) for row in rows(world)] == [
        ("user", "我的电话是138***8000", "", None),
        ("model", r'{"arguments":"{\"pin\": \"***\"}"}', "m1", 12),
        ("final", "Paid.\\u0000", "", None),
    ]
    assert {(row.agent, row.user_id, row.session_id) for row in rows(world)} == {("bot", "u1", "会话-1")}


@pytest.mark.parametrize(
    ("path", "body"),
    [
        (PATH, {"events": [HELLO, {"kind": "system", "content": ""}]}),
        (PATH, {"events": [HELLO] * 201}),
        (PATH, {"events": [HELLO], "context": {"session_id": "another"}}),
        ("/reach/conversations/a%00b/events", {"events": [HELLO]}),
    ],
)
def test_a_bad_request_records_none_of_its_events(world, path, body):
    assert world.request("POST", path, body).status_code == 400
    assert not rows(world)
