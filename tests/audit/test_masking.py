import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from audit import masking


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("电话13800138000。", "电话138***8000。"),
        ("+86 138-0013-8000", "+86***8000"),
        ("call +44 20 7946 0958 or (415) 555-0132", "call +44***0958 or (41***0132"),
        ("010-12345678", "010***5678"),
        ("邮箱zhang.san@example.com", "邮箱z***@example.com"),
        ("4111111111111111", "411***1111"),
        ("4111 1111 1111 1111 123", "411***1111 ***"),
        ("身份证11010519491231002X", "身份证110***002X"),
        (json.dumps("电话13800138000"), r'"\u7535\u8bdd138***8000"'),
        (json.dumps("phone\n13800138000"), r'"phone\n138***8000"'),
        (f"key reach_agent_{'a1' * 24}", "key ***"),
        ('{"newPassword": "a \\" b", "n": 1}', '{"newPassword": "***", "n": 1}'),
        ("?api_token=abc&page=2", "?api_token=***&page=2"),
        ("Authorization: Bearer abc def", "Authorization: *** def"),
        ('<a:pwd kind="x"><![CDATA[a b]]></a:pwd><n>1</n>', "<a:pwd>***</a:pwd><n>1</n>"),
        ('<secret><secret>a</secret> b</secret><pwd is="c"/>d', "<secret>***</secret><pwd>***</pwd>d"),
        ('got {"secret": {"a": {"b": "}"}, "c": 2}, "n": 1}', 'got {"secret": ***, "n": 1}'),
        ("pwd: +1 (22) 33-44 ok", "pwd: *** ok"),
        ("run it with <password> and a host", "run it with <password> *** a host"),
        ("我的密码：abc123，谢谢", "我的密码：***，谢谢"),
    ],
)
def test_personal_data_and_credentials_in_text_are_masked(text, masked):
    assert masking.text(text) == masked


@pytest.mark.parametrize(
    "text",
    [
        *("DD2024001", "DD13800138000", "SO-13800138000", "4111111111111112", "110105194912310021"),
        *("1735862400123", "0.13800138000", "2025-01-03 10:00:00", "max_tokens: 500"),
    ],
)
def test_order_numbers_times_and_numbers_with_no_checksum_stay(text):
    assert masking.text(text) == text


def test_fields_are_hidden_by_name_at_any_depth_or_by_path():
    value = {"rows": [{"pin": {"a": 1}, "name": "n"}], "to": {"name": "n"}, "clientSecret": 1, "tel": 13800138000}

    masked = json.loads(masking.payload(value, ["pin", "to.name"]))

    hidden = {"rows": [{"pin": "***", "name": "n"}], "to": {"name": "***"}}
    assert masked == hidden | {"clientSecret": "***", "tel": "138***8000"}


def test_the_values_of_sensitive_fields_are_found_longest_first():
    value = {"card": {"number": 123456, "holder": "Zhang San", "ok": True, "short": "x"}, "note": "public"}

    assert masking.values_of(value, ["card"]) == ["Zhang San", "123456"]


def test_a_cut_never_shows_the_middle_of_a_number():
    text = "电话 13800138000 " * 200

    for length in range(20, 60):
        assert "1380" not in masking.text(text, length) + masking.payload([text, text], max_chars=length)


@given(st.recursive(st.text(st.characters()) | st.integers(), lambda each: st.dictionaries(st.text(), each)))
def test_any_payload_becomes_bounded_text_that_every_database_takes(value):
    stored = masking.payload(value, max_chars=40)

    assert len(stored) <= 40 and b"\x00" not in stored.encode()
