import pytest

from reach import strict_json


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"a": {"b": 1, "b": 1}}', '"b" appears twice'),
        ('{"a": 1,\n}', "line 2"),
        ("[" * 65 + "]" * 65, "more than 64 levels"),
        ("[" * 100_000, "more than 64 levels"),
        ("9" * 5000, "too many digits"),
    ],
    ids=["repeat", "syntax", "deep", "very deep", "digits"],
)
def test_bad_json_is_refused_with_its_cause(text, cause):
    with pytest.raises(strict_json.BadJSON, match=cause):
        strict_json.loads(text)


def test_nesting_up_to_the_limit_is_read():
    assert strict_json.loads('[{"a": [1]}]', max_depth=3) == [{"a": [1]}]


def test_values_that_are_equal_as_json_have_one_canonical_text():
    assert strict_json.canonical({"b": [5.0], "a": True}) == strict_json.canonical({"a": True, "b": [5]})
    assert strict_json.canonical(True) != strict_json.canonical(1)
