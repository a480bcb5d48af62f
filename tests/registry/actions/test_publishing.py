import json

import pytest

from audit.models import ChangeLog
from registry.actions import publishing, tool_access, tools
from registry.actions.base import Actor
from registry.definitions.checks import checked_tool
from registry.errors import Invalid, NotAllowed
from registry.models import Agent
from tests.support.tools import owner, refund, save, stored
from tests.support.world import bot, shop, tool


@pytest.fixture
def ann(world):
    return owner(world)


def test_no_agent_can_call_a_draft_until_it_is_published(world, ann):
    save(ann, tool("things"), publish=False)
    assert world.call("things")["status"] == "tool_not_found"
    assert save(ann, tool("things")).owner == ann
    assert world.call("things")["status"] == "ok"
    assert stored(world, "things").revisions.count() == 1


def test_agents_keep_the_published_revision_while_a_draft_is_written_and_discarded(world, ann):
    save(ann, tool("things", "GET /old"))
    drafted = save(ann, tool("things", "GET /new"), publish=False)
    world.call("things")
    assert world.upstream.only.path == "/old"
    publishing.discard_draft(Actor.of(ann), drafted, seen=2)
    assert stored(world, "things").latest.number == 1


def test_a_draft_that_went_live_meanwhile_is_not_said_to_be_discarded(ann):
    with pytest.raises(publishing.Outdated, match="no draft"):
        publishing.discard_draft(Actor.of(ann), save(ann, tool("things")), seen=1)


def test_publishing_what_is_live_drops_the_draft_and_the_audit_says_so(world, ann):
    save(ann, tool("things"))
    save(owner(world), tool("things", "GET /theirs"), publish=False)
    assert not save(ann, tool("things")).draft
    last = ChangeLog.objects.filter(tenant=world.tenant.name).latest("pk")
    assert last.actor == ann.username and "/theirs" in last.before


def test_the_only_revision_cannot_be_discarded(ann):
    with pytest.raises(Invalid, match="never published"):
        publishing.discard_draft(Actor.of(ann), save(ann, tool("things"), publish=False), seen=1)


def test_a_rollback_is_a_new_revision_and_leaves_the_switch(world, ann):
    first = save(ann, tool("things", "GET /old")).published
    tools.set_enabled(Actor.of(ann), save(ann, tool("things", "GET /new")), False)
    back = publishing.roll_back(Actor.of(ann), first, seen=2)
    assert (back.published.number, back.published.text, back.enabled) == (3, first.text, False)


@pytest.mark.parametrize("action", ["edit", "discard", "roll back"])
def test_an_action_on_a_revision_that_has_moved_changes_nothing(world, ann, action):
    opened = save(ann, tool("things"))
    save(owner(world), tool("things", "GET /theirs"), publish=False)
    actor, mine = Actor.of(ann), checked_tool(tool("things", "GET /mine"))
    with pytest.raises(publishing.Outdated):
        {
            "edit": lambda: publishing.edit_tool(actor, opened, mine, seen=1, publish=True),
            "discard": lambda: publishing.discard_draft(actor, opened, seen=1),
            "roll back": lambda: publishing.roll_back(actor, opened.published, seen=1),
        }[action]()
    assert stored(world, "things").draft.definition.endpoint.url == "/theirs"


def test_adding_never_replaces_and_editing_never_renames(ann):
    things, actor = save(ann, tool("things")), Actor.of(ann)
    with pytest.raises(Invalid, match="already a tool"):
        publishing.add_tool(actor, checked_tool(tool("things")), publish=False)
    with pytest.raises(Invalid, match="keeps its name"):
        publishing.edit_tool(actor, things, checked_tool(tool("other")), seen=1, publish=False)


def test_a_tool_with_no_target_is_only_a_draft(ann):
    with pytest.raises(Invalid, match="before you publish"):
        save(ann, {"name": "idea", "description": "Later."})
    assert save(ann, {"name": "idea", "description": "Later."}, publish=False).draft


def test_an_owner_changes_only_what_was_granted(world):
    world.publish("things")
    stranger = world.person("owner")
    with pytest.raises(NotAllowed):
        save(stranger, tool("things", "GET /other"))
    with pytest.raises(Invalid, match="There is no “shop”"):
        save(stranger, tool("mine"))
    with pytest.raises(NotAllowed):
        save(world.person("auditor"), tool("mine"))


def test_the_owner_of_one_tool_cannot_point_it_elsewhere(world):
    world.publish("things")
    keeper = world.person("owner")
    tool_access.set_owner(world.actor, stored(world, "things"), keeper)
    assert save(keeper, tool("things", description="Better words.")).published.number == 2
    with pytest.raises(Invalid, match="There is no “shop”"):
        save(keeper, tool("things", "GET /salaries"))


def test_an_owner_cannot_bring_in_a_second_person_of_their_own(world, ann):
    with pytest.raises(Invalid, match="Choose someone who may change"):
        tool_access.set_owner(Actor.of(ann), save(ann, tool("things")), world.person("owner"))


def test_an_owner_gives_an_agent_access_and_takes_it_away(world, ann):
    key = world.add_agent("new", services=[])
    agent, things = Agent.objects.get(tenant=world.tenant, name="new"), save(ann, tool("things"))
    for allowed, status in ((True, "ok"), (False, "tool_not_found")):
        tool_access.set_agent_access(Actor.of(ann), things, agent, allowed)
        assert world.call("things", key=key)["status"] == status
    with pytest.raises(NotAllowed):
        tool_access.set_agent_access(Actor.of(world.person("owner")), things, agent, True)
    changes = ChangeLog.objects.filter(tenant=world.tenant.name, actor=ann.username, kind="agent").order_by("pk")
    assert [json.loads(each.after).get("tools") for each in changes] == [["things"], None]


def test_a_second_person_publishes_what_waits_and_the_audit_names_both(world, ann):
    waiting, bob = save(ann, refund()), owner(world)
    assert world.call("refund")["status"] == "tool_not_found"
    with pytest.raises(NotAllowed, match="someone else"):
        publishing.approve_draft(Actor.of(ann), waiting, seen=1)
    with pytest.raises(NotAllowed):
        publishing.approve_draft(Actor.of(world.person("owner")), waiting, seen=1)
    publishing.approve_draft(Actor.of(bob), waiting, seen=1)
    assert world.call("refund", {"order_id": "7", "amount": 1})["status"] == "ok"
    change = ChangeLog.objects.filter(tenant=world.tenant.name, kind="tool").latest("pk")
    assert (change.actor, json.loads(change.after)["asked_by"]) == (bob.username, ann.username)


def test_an_approval_covers_only_the_revision_that_was_read(world, ann):
    waiting = save(ann, refund())
    save(ann, refund(route="POST /orders/{order_id}/payouts"))
    with pytest.raises(publishing.Outdated):
        publishing.approve_draft(Actor.of(owner(world)), waiting, seen=1)


def test_an_edit_withdraws_the_request(world, ann):
    save(ann, refund())
    edited = save(ann, refund(retries=0), publish=False)
    with pytest.raises(Invalid, match="not waiting"):
        publishing.approve_draft(Actor.of(owner(world)), edited, seen=2)


def test_nobody_who_wrote_a_part_of_the_draft_is_its_second_person(world, ann):
    save(ann, refund(), publish=False)
    waiting = save(owner(world), refund(retries=0))
    with pytest.raises(NotAllowed):
        publishing.approve_draft(Actor.of(ann), waiting, seen=2)


def test_a_draft_that_was_sent_back_can_be_asked_for_again(world, ann):
    waiting, bob = save(ann, refund()), owner(world)
    publishing.decline_draft(Actor.of(bob), waiting, "Cap the amount.", seen=1)
    declined = stored(world, "refund")
    assert (declined.is_waiting, declined.proposal.comment) == (False, "Cap the amount.")
    assert save(ann, refund()).is_waiting


def test_a_draft_on_a_service_that_has_narrowed_since_is_not_published(world, ann):
    waiting = save(ann, refund())
    world.apply(services=[shop(world.upstream.url, path_prefixes=["/stock"])], agents=[bot()])
    with pytest.raises(Invalid, match=r"endpoint\.url"):
        publishing.approve_draft(Actor.of(owner(world)), waiting, seen=1)
