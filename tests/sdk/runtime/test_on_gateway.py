import json

import pytest

from audit.models import ConversationLog
from gateway.models import Entry
from reach import AgentRuntime, Client, GatewayError, ModelError, ToolSpec
from tests.support.model import call
from tests.support.upstream import Answer
from tests.support.world import INTEGER, TEXT, bot, tool

REFUND = [
    call("get_order", id="A1"),
    [call("refund", id="A1", amount=128, reason="Broken"), call("notify")],
    "It waits.",
]


@pytest.fixture
def start(world, served, model, upstream):
    refund_fields = {"id": TEXT, "amount": INTEGER, "reason": TEXT}
    world.apply(
        tools=[
            tool("get_order", "GET /orders/{id}", {"id": TEXT}, ["id"]),
            tool("refund", "POST /refunds", refund_fields, confirmation_required=True),
            tool("notify", "POST /notes"),
        ]
    )
    upstream.script(Answer({"total": 128}))
    model.replies["Refund A1"] = REFUND
    return lambda **options: AgentRuntime(gateway=Client(served.url, world.key), context={"user_id": "u1"}, **options)


@pytest.fixture
def reviewer(world, served):
    return Client(served.url, world.person_key(world.person("reviewer")))


def paths(upstream):
    return [each.path for each in upstream.received]


def test_it_pauses_for_an_approval_and_resumes(start, model, reviewer, upstream):
    model.replies["Refund A1"] = [*REFUND, call("notify")]
    runtime = start()

    assert runtime.chat("Refund A1") == "It waits."
    assert model.requests[-1]["tool_choice"] == "none"
    assert (runtime.resume(), paths(upstream)) == (None, ["/orders/A1"])
    (held,) = runtime.pending
    reviewer.decide(held["call_id"], "approve")
    assert [each["status"] for each in json.loads(runtime.resume(wait=30))] == ["ok", "ok", "skipped", "ok"]
    assert (runtime.pending, paths(upstream)) == ([], ["/orders/A1", "/refunds", "/notes"])


def test_the_user_can_talk_meanwhile_and_the_held_turn_is_kept(start, model, reviewer, upstream):
    model.replies |= {"Hello?": ["Still here."], "And now?": ["It was refused."]}
    runtime = start(context_tokens=1)
    runtime.chat("Refund A1")
    runtime.chat("Hello?")
    reviewer.decide(runtime.pending[0]["call_id"], "reject", "Too much")

    assert runtime.chat("And now?") == "It was refused."
    told = json.dumps(model.requests[-1]["messages"])
    assert "Too much" in told and "held call to refund has ended" in told and "Still here." not in told
    assert (runtime.pending, paths(upstream)) == ([], ["/orders/A1"])


def test_a_resume_that_the_model_fails_can_be_tried_again(start, model, reviewer):
    runtime = start()
    runtime.chat("Refund A1")
    reviewer.decide(runtime.pending[0]["call_id"], "reject")
    model.replies["Refund A1"] = [*REFUND, Answer(status=400)]
    with pytest.raises(ModelError):
        runtime.resume()
    model.replies["Refund A1"] = [*REFUND, "Refused."]

    assert (runtime.resume(), runtime.resume()) == ("Refused.", None)


def test_each_turn_is_logged_with_its_time_and_joined_to_its_calls(start, model, world, upstream):
    model.replies["Find A1"] = [call("get_order", id="A1"), "Found."]
    upstream.script(Answer({}, after=0.05))
    runtime = start(model="m1")
    runtime.chat("Find A1")

    user, said, result, final = ConversationLog.objects.filter(session_id=runtime.session_id).order_by("pk")
    (row,) = world.audit()
    assert [each.kind for each in (user, said, result, final)] == ["user", "model", "tool", "final"]
    assert (user.content, user.user_id, final.content) == ("Find A1", "u1", "Found.")
    assert (said.model, said.input_tokens, final.output_tokens) == ("m1", 30, 7)
    assert said.duration_ms > 0 and final.duration_ms > 0 and result.duration_ms >= 50
    assert (row.call_id, row.session_id, row.intent, row.model) == (result.call_id, runtime.session_id, "Find A1", "m1")


def test_provenance_reaches_the_held_call_and_the_log(start):
    runtime = start(provenance=True)
    runtime.chat("Refund A1")

    call_id, expected = runtime.pending[0]["call_id"], {"id": "user", "amount": "result", "reason": "model"}
    assert Entry.objects.get(pk=call_id).request["provenance"] == expected
    assert json.loads(ConversationLog.objects.get(call_id=call_id).content)["provenance"] == expected


def test_local_and_gateway_tools_share_one_order(start, model, upstream):
    model.replies["Both"] = [[call("here"), call("notify")], [call("broken"), call("notify")], call("nothing")]
    runtime = start()
    runtime.load_tools(ToolSpec("here", "", {}, lambda: 1), ToolSpec("broken", "", {}, lambda: 1 / 0))
    seen = json.loads(runtime.chat("Both"))

    assert [each["status"] for each in seen] == ["ok", "ok", "error", "skipped", "tool_not_found"]
    assert {"here", "notify"} <= set(seen[-1]["available_tools"]) and paths(upstream) == ["/notes"]


@pytest.mark.parametrize(("discovery", "others"), [("search", 0), ("all", 40)])
def test_tools_are_searched_for_and_stay_on_offer(start, model, world, discovery, others):
    world.apply(tools=[tool(f"other_{n}") for n in range(others)], agents=[bot(discovery=discovery, pinned=["notify"])])
    model.replies = {"refund": ["Which one?"], "Yes": ["Fine."]}
    runtime = start()
    runtime.chat("refund")
    runtime.chat("Yes")

    offered = [{each["function"]["name"] for each in request["tools"]} for request in model.requests]
    assert offered == [{"refund", "notify"}] * 2


def test_a_gateway_that_fails_mid_turn_leaves_every_call_answered(model, upstream):
    down = Answer({"error": "Revoked.", "code": "bad_key"}, 401)
    upstream.script(lambda it: Answer({"tools": []}) if it.path == "/reach/tools" else down)
    model.replies = {"Pay": [call("pay")], "Hi": ["Hello"]}
    runtime = AgentRuntime(gateway=Client(upstream.url, "key"))
    with pytest.raises(GatewayError, match="Revoked"):
        runtime.chat("Pay")

    assert runtime.chat("Hi") == "Hello"
    assert json.loads(model.requests[-1]["messages"][3]["content"])["status"] == "unknown"
