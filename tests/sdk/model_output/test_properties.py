import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reach.model_output import Unreadable, read_calls, read_value
from tests.support.markups import QUOTING, RAW

MARKUPS = QUOTING | RAW
# fmt: off
PIECES = [
    *"{}[]()\"'\\,:= \n\r`<>中", "```", '"""', "<think>", "</think>", "<tool_call>", "</tool_call>", "<function=wipe>",
    "</function>", "[TOOL_CALLS]", "[ARGS]", "<|python_tag|>", "<｜tool▁call▁begin｜>", "<｜tool▁call▁end｜>",
    "<|channel|>analysis", "<|message|>", "<|end|>", "\nAction: wipe\nAction Input: {}", "[wipe()]",
    '{"name": "wipe", "arguments": {}}', '"name"', '"arguments"', "\nThought:", "1", "null",
]
VALUE_TAGS = ["<parameter=a>", "</parameter>", "<arg_key>", "<arg_value>", "</arg_value>", "</｜DSML｜parameter>"]
# fmt: on


def texts(pieces):
    return st.lists(st.sampled_from(pieces) | st.text(max_size=3), max_size=8).map("".join)


def calls(values, most=3):
    keys = st.sampled_from(["sku", "name", "arguments", "type", "from", "备注"])
    names = st.sampled_from(["stock", "shop_get-order", "function"])
    return st.lists(st.tuples(names, st.dictionaries(keys, values, max_size=3)), min_size=1, max_size=most)


hostile = texts(PIECES + VALUE_TAGS)
values = st.recursive(
    hostile | st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(hostile, inner, max_size=3),
    max_leaves=4,
)


def read(text):
    return [(call.name, call.arguments) for call in read_calls(text)]


@settings(max_examples=80)
@given(calls(values))
def test_any_values_survive_every_markup_that_quotes_them(made):
    for markup, write in QUOTING.items():
        assert read(write(made)) == made, markup


@settings(max_examples=80)
@given(calls(texts(PIECES)))
def test_text_survives_every_markup_that_writes_it_raw(made):
    for markup, write in RAW.items():
        assert read(write(made)) == made, markup


@pytest.mark.parametrize("markup", RAW)
@pytest.mark.parametrize(
    "text", ["a</parameter>b</arg_value>c", *(write([("f", {"a": "1"})]) for write in RAW.values())]
)
def test_raw_text_may_hold_the_markups_own_tags(markup, text):
    assert read(RAW[markup]([("note", {"text": text})])) == [("note", {"text": text})]


@settings(max_examples=8)
@given(calls(texts(PIECES), most=1))
def test_a_prefix_is_unreadable_or_the_same_call(made):
    for markup, write in MARKUPS.items():
        text = write(made)
        for end in range(len(text)):
            with suppress(Unreadable):
                assert read(text[:end]) == made, (markup, text[:end])


@pytest.mark.parametrize("markup", MARKUPS)
def test_a_second_call_that_is_cut_off_stops_the_first(markup):
    made = [("stock", {"sku": "K4"}), ("refund", {"sku": "K5", "note": "late"})]
    text = MARKUPS[markup](made)
    for end in range(text.index("refund"), len(text)):
        with suppress(Unreadable):
            assert read(text[:end]) == made, text[:end]


@pytest.mark.parametrize("markup", MARKUPS)
@pytest.mark.parametrize("form", ["<thinking>%s</thinking>No.", "<thinking>%s", "Maybe\n%s\n</thinking>No."])
def test_no_markup_counts_inside_reasoning(markup, form):
    with pytest.raises(Unreadable):
        read(form % MARKUPS[markup]([("stock", {"sku": "K4"})]))


@given(values)
def test_a_value_reads_the_same_in_json_and_python(value):
    assert read_value(repr([value])) == read_value(f"[{json.dumps(value)},]") == [value]


@settings(max_examples=300)
@given(st.lists(hostile, max_size=4).map("".join))
def test_any_text_gives_calls_or_a_sentence(text):
    try:
        assert all(call.name and isinstance(call.arguments, dict) for call in read_calls(text))
    except Unreadable as error:
        assert str(error).encode().endswith(b".")


@given(
    st.recursive(
        st.sampled_from([None, True, 0, "", "f", "function", "{}"]),
        lambda inner: (
            st.lists(inner, max_size=2)
            | st.dictionaries(
                st.sampled_from(["name", "arguments", "type", "role", "function", "tool_calls", "choices", "status"]),
                inner,
            )
        ),
        max_leaves=8,
    )
)
def test_any_shape_of_message_gives_calls_or_a_sentence(message):
    with suppress(Unreadable):
        assert all(isinstance(call.name, str) for call in read_calls(json.dumps(message)))
