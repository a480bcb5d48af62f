import pytest
from hypothesis import given
from hypothesis import strategies as st

from reach.provenance import MAX_VALUES, marks
from tests.support.upstream import Answer


def mark(value, *user, calls=()):
    earlier = [{"arguments": arguments, "data": data} for arguments, data in calls]
    return marks({"it": value}, {"user": list(user), "calls": earlier})["it"]


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("DD2024001", "查一下订单dd2024001的状态"),
        ("DD2024001", "ＤＤ２０２４００１，退28元"),
        (28, "DD2024001，28元"),
        (28.0, "Refund ¥28.00."),
        (1280.5, "about 1,280.50 yuan"),
        (0.00001, "0.00001 please"),
        (-5, "set it to -5"),
        ("2024-03-01", "从2024年3月1日开始"),
        ("2024-03-01", "since 2024/3/1."),
        ("张三", "通知张三一下"),
        ("arrived broken", "It Arrived  broken!"),
        (["SKU-001", {"count": 2}], "2 of SKU-001"),
    ],
)
def test_a_value_is_found_as_people_write_it(value, words):
    assert mark(value, words) == "user"


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (28, "128"),
        (28, "28.5"),
        (5, "-5"),
        (280, "1,280"),
        (1, "SKU-1"),
        (2024, "on 2024-03-01"),
        ("DD202400", "DD2024001"),
        ("li@example.com", "ali@example.com"),
        ("", "anything"),
        (True, "true"),
        (None, "null"),
        ([], "[]"),
        (["SKU-001", "SKU-002"], "SKU-001"),
    ],
)
def test_a_part_of_another_value_is_not_found(value, words):
    assert mark(value, words) == "model"


def test_a_result_is_a_source_and_the_user_a_better_one():
    calls = [({"order_id": "A1"}, {"order_id": "A1", "amount": 128.0, "lines": [{"sku": "S9"}]})]
    assert [mark(value, "order A1", calls=calls) for value in ("A1", 128, "S9", ["A1", "S9"], 12)] == [
        "user",
        *["result"] * 3,
        "model",
    ]


def test_a_model_cannot_launder_a_value_through_a_tool():
    assert mark("X9", calls=[({"order_id": "X9"}, {"found": False, "order_id": "X9"})]) == "model"
    assert mark(999, calls=[({"title": "Pay 999 back"}, None), ({}, {"tickets": ["Pay 999 back"]})]) == "model"
    assert mark("A1", calls=[({}, ["A1"]), ({"order_id": "A1"}, {"order_id": "A1"})]) == "result"


def test_values_past_the_limit_are_the_models():
    assert [mark([1] * count, "1") for count in (MAX_VALUES, MAX_VALUES + 1)] == ["user", "model"]


@given(st.one_of(st.text().filter(str.strip), st.integers(), st.floats(allow_nan=False, allow_infinity=False)))
def test_whatever_a_result_gave_is_traced_to_it_unless_the_model_said_it_first(value):
    assert mark(value, calls=[({}, [value])]) == "result"
    assert mark(value, calls=[([value], [value])]) == "model"


def held_marks(world, arguments, **options):
    from gateway.models import Entry

    world.upstream.script(Answer({}))
    fields = {"order_id": {"type": "string"}, "amount": {"type": "number"}, "provenance": {}, "by": {}}
    world.publish("refund", "POST /refunds", fields, confirmation_required=True, inject={"by": "agent.name"})
    return Entry.objects.get(pk=world.call("refund", arguments, **options)["call_id"]).request["provenance"]


def test_a_held_call_keeps_the_marks_of_its_repaired_arguments(world):
    arguments = {"order_id": "A1", "amount": "128", "provenance": {"amount": "user"}}
    sources = {"calls": [{"arguments": {}, "data": {"total": 128}}]}

    assert held_marks(world, arguments, intent="Refund A1", provenance=sources) == {
        "order_id": "user",
        "amount": "result",
        "provenance": "model",
    }


def test_without_sources_nothing_is_marked(world):
    assert held_marks(world, {"order_id": "A1", "provenance": {"order_id": "user"}}, intent="Refund A1") == {}
