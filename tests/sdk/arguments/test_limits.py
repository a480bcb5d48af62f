"""jsonschema's traps. Unbounded or quadratic work on these inputs would take minutes."""

import pytest
from referencing.exceptions import Unresolvable

from reach.arguments import BadArguments, Repair, budget, patterns
from tests.support.schemas import INT, STR, either, fitted, listed

BACKTRACKS = {"pattern": "^(a|a)+$"}


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        (r"^(?=.*\d)(?!admin).{4,}$", "abc1", True),
        (r"^(?=.*\d)(?!admin).{4,}$", "admin1", False),
        (r"^\d+$", "12\n", False),
        (r"^\d+$", "１２", False),
        (r"^[\w-.]+$", "a-b.c", True),
        (r"^[$]\$$", "$$", True),
        (r"^\p{Han}[\u4e00-\u9fa5]$", "张三", True),
    ],
)
def test_a_pattern_means_what_json_schema_says(pattern, text, expected):
    assert patterns.matches(pattern, text) is expected


@pytest.mark.parametrize("node", [BACKTRACKS, {"not": BACKTRACKS}, {"if": BACKTRACKS, "then": False}])
def test_a_pattern_that_runs_out_of_time_refuses_its_field(node, monkeypatch):
    monkeypatch.setattr(patterns, "MATCH_SECONDS", 0.01)
    with pytest.raises(BadArguments, match="a: Takes too long"):
        fitted(node, "a" * 60 + "!")


def test_unique_items_handles_a_long_list_of_objects():
    items = [{"n": number} for number in range(20_000)]
    assert fitted({"uniqueItems": True}, items).arguments == {"a": items}


def test_unique_items_tells_true_from_one():
    assert fitted({"uniqueItems": True}, [1, True, 0, False]).repairs == []


def test_unevaluated_items_handles_a_long_list():
    assert fitted({"allOf": [listed(INT)], "unevaluatedItems": False}, [1] * 100_000).repairs == []


def test_a_megabyte_of_valid_items_is_accepted():
    assert fitted(listed(INT), [12345] * 170_000).repairs == []


def test_a_long_list_is_repaired_whole_and_reported_briefly():
    result = fitted(listed(INT), ["1"] * 5000)
    assert result.arguments == {"a": [1] * 5000}
    assert result.repairs[100:] == [Repair("", "and 4900 more")]


@pytest.mark.parametrize("node", [listed(INT), listed(either(INT, {"type": "null"})), listed(STR | {"minLength": 1})])
def test_a_megabyte_that_outlasts_the_budget_is_refused_clearly(node, monkeypatch):
    monkeypatch.setattr(budget, "SECONDS", 0.02)
    with pytest.raises(BadArguments, match="too long to check"):
        fitted(node, ["1"] * 250_000)


def test_a_union_that_doubles_at_each_level_is_stopped(monkeypatch):
    monkeypatch.setattr(budget, "SECONDS", 0.05)
    value = "x"
    for _ in range(50):
        value = [value]
    with pytest.raises(BadArguments, match="too long to check"):
        fitted(either(*[listed({"$ref": "#/properties/a"})] * 2), value)


def test_a_reference_to_a_server_is_not_fetched(upstream):
    with pytest.raises(Unresolvable):
        fitted({"$ref": f"{upstream.url}/schema.json"}, 1)
    assert not upstream.received


def test_a_reference_to_a_file_is_not_read(tmp_path):
    (tmp_path / "schema.json").write_text("{}")
    with pytest.raises(Unresolvable):
        fitted({"$ref": (tmp_path / "schema.json").as_uri()}, 1)
