import html
import re
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.review import exact


def read_back(markup):
    """The value that a person would copy down from the page."""

    def character(found):
        return chr(int(found[1], 16)) * int(found[2] or 1)

    pieces = []
    for blank, codes, plain in re.findall(r'<mark class="blank">(.*?)</mark>|<mark>(.*?)</mark>|([^<]+)', markup):
        pieces += " " * blank.count("·"), re.sub(r"U\+([0-9A-F]+)(?:×(\d+))? ?", character, codes), html.unescape(plain)
    return "".join(pieces)


@pytest.mark.parametrize(
    "character",
    list("\u202e\u2066\u200b\u200f\u061c\u00ad\u00a0\u3164\u2800\ufe0f\u034f\U000e0041\x00\x1b\u2028\ud800"),
    ids=ascii,
)
def test_a_character_that_cannot_be_seen_is_named(character):
    assert exact.value(f"a{character}b") == f"a<mark>U+{ord(character):04X}</mark>b"
    assert exact.hides_something({"list": [{f"a{character}": 1}]})


@pytest.mark.parametrize("text", ["张三，你好", "café 28 ¥", "שלום", "👍"])
def test_ordinary_text_is_left_alone(text):
    assert exact.value(text) == text
    assert not exact.hides_something([text, "two\r\nlines\t"])


def test_a_long_run_is_one_mark():
    assert exact.value("\u200b" * 100_000) == "<mark>U+200B×100000</mark>"


def test_spaces_at_the_ends_and_line_breaks_show():
    blank = '<mark class="blank">{}</mark>'.format

    assert exact.value(" a b\nc  ") == f"{blank('·')}a b{blank('↵')}\nc{blank('··')}"


def test_nested_values_are_escaped_and_marked():
    assert exact.value(["<b>\u202e"]) == "[\n  &quot;&lt;b&gt;<mark>U+202E</mark>&quot;\n]"


def test_a_value_is_set_apart_from_the_owners_sentence():
    shown = exact.sentence("Pays <{to}> {gone}", {"to": "<i>{gone}"})

    assert shown == 'Pays &lt;<bdi class="given">&lt;i&gt;{gone}</bdi>&gt; <bdi class="given">…</bdi>'


@given(st.text(st.characters(exclude_categories=()) | st.sampled_from(" \n<&\u200b·↵")))
def test_any_text_can_be_read_back_and_holds_no_control(text):
    shown = exact.value(text)

    assert read_back(shown) == text
    assert not {unicodedata.category(each) for each in shown.replace("\n", "")} & {"Cc", "Cf", "Cs", "Co", "Zl", "Zp"}
