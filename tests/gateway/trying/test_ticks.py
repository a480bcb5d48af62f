import jmespath
from hypothesis import given
from hypothesis import strategies as st

from gateway.trying.ticks import MAX_FIELDS, is_ticked_selection, selection, ticks_for
from registry.definitions.guards import Response

KEYS = st.sampled_from(["a", "b", "订单", "two words", 'q"', "1", "a.b", "*"])
OBJECTS = st.recursive(
    st.dictionaries(KEYS, st.integers(0, 9), min_size=1, max_size=3),
    lambda inner: st.dictionaries(KEYS, inner | inner.map(lambda each: [each, each]), min_size=1, max_size=3),
    max_leaves=4,
)


def pruned(value, kept, path=()):
    if isinstance(value, list):
        return [pruned(item, kept, (*path, None)) for item in value]
    if not isinstance(value, dict):
        return value
    wanted = {each[len(path)] for each in kept if each[: len(path)] == path}
    return {key: pruned(item, kept, (*path, key)) for key, item in value.items() if key in wanted}


@given(OBJECTS | OBJECTS.map(lambda each: [[each]]), st.data())
def test_a_selection_keeps_just_the_ticked_fields_and_is_read_back_as_them(reply, data):
    ticks = ticks_for(reply, Response())
    kept = data.draw(st.sets(st.sampled_from([each.path for each in ticks if each.is_leaf]), min_size=1))
    select = selection([each.path for each in ticks], kept)
    assert jmespath.search(select or "@", reply) == pruned(reply, kept)
    again = ticks_for(reply, Response(select=select))
    assert {each.path for each in again if each.is_leaf and each.is_kept} == kept
    assert is_ticked_selection(again, select)


def test_a_huge_reply_gives_its_shallowest_fields():
    reply = {"wide": {str(number): number for number in range(50_000)}, "last": 1}
    ticks = ticks_for(reply, Response())
    assert len(ticks) == MAX_FIELDS and ticks[-1].label == "last"


def test_a_reply_with_no_fields_has_nothing_to_tick():
    assert [ticks_for(reply, Response(select="a")) for reply in (None, "text", [], [1, 2], {})] == [[]] * 5
