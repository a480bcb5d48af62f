import pytest

from tests.support.tools import owner, refund, save, stored
from tests.support.world import World, tool

DRAFTS = "/admin/registry/tool/drafts/"


@pytest.fixture
def ann(world):
    return owner(world)


def published(client, *tools):
    ticked = [f"{each.pk}:{each.latest.number}" for each in tools]
    outcomes = client.post(DRAFTS, {"draft": [*ticked, "1:", "x"]}).context.get("outcomes", [])
    return {each.tool.name: " ".join(each.remarks) for each in outcomes}


def test_each_draft_meets_the_rules_by_itself_and_has_its_line(world, ann):
    checked = refund("checked", "POST /{order_id}", confirmation_required=True)
    checked["checks"] = [{"argument": "order_id", "tool": "order"}]
    documents = [checked, tool("order"), refund(), tool("moved"), {"name": "bare", "description": "-"}]
    drafts = [save(ann, each, publish=False) for each in documents]
    save(owner(world), tool("moved", "GET /elsewhere"), publish=False)
    save(ann, tool("unticked"), publish=False)
    lines = published(world.signed_in(ann), *drafts)
    assert list(lines) == ["bare", "moved", "refund", "checked", "order"]
    assert "Choose a service" in lines["bare"] and "someone else changed" in lines["moved"]
    assert lines["refund"] == "It is a write that can run without approval." and stored(world, "refund").is_waiting
    assert sorted(each["name"] for each in world.get("/reach/tools")["tools"]) == ["checked", "order"]


def test_it_does_not_stand_in_for_the_second_person(world, ann):
    waiting, client = save(ann, refund()), world.signed_in(owner(world))
    assert not client.get(DRAFTS).context["rows"]
    published(client, waiting)
    assert not stored(world, "refund").published


def test_only_a_persons_own_new_drafts_start_ticked(world, ann):
    save(ann, tool("live"))
    for person, name in ((ann, "live"), (ann, "mine"), (owner(world), "theirs")):
        save(person, tool(name, "GET /new"), publish=False)
    client = world.signed_in(ann)
    rows = client.get(f"{DRAFTS}?service=shop").context["rows"]
    assert {row["tool"].name: row["ticked"] for row in rows} == {"live": False, "mine": True, "theirs": False}
    assert not client.get(f"{DRAFTS}?service=other").context["rows"]


def test_a_draft_that_was_not_granted_is_neither_listed_nor_published(world, ann):
    hidden = save(ann, tool("hidden_one"), publish=False)
    for person in (world.person("owner"), World(world.upstream).person("operator")):
        client = world.signed_in(person)
        assert "hidden_one" not in client.get(DRAFTS).text and not published(client, hidden)
    assert world.signed_in(world.person("auditor")).post(DRAFTS, {"draft": f"{hidden.pk}:1"}).status_code == 403
    assert not stored(world, "hidden_one").published
