import uuid

from hypothesis import given, settings
from hypothesis import strategies as st

from registry.definitions.files import read_document, write_document
from registry.export import export
from registry.models import Tenant
from tests.support.world import SECRET, TEXT, bot, tool

WORDS = st.text(st.characters(codec="utf-8", exclude_characters="\x00"), min_size=1).filter(str.strip)
VALUES = WORDS | st.sampled_from(["on", "1e3", "2031-04-09", None, True]) | st.floats(-1e300, 1e300) | st.integers()
TOOLS = st.fixed_dictionaries(
    {"description": WORDS, "properties": st.fixed_dictionaries({"on": st.fixed_dictionaries({"const": VALUES})})},
    optional={
        "enabled": st.booleans(),
        "read_only": st.booleans(),
        "errors": st.dictionaries(st.sampled_from(["404", "0409"]), WORDS),
        "confirmation_required": st.sampled_from([True, False, "args.on == 'no'"]),
        "approval": st.fixed_dictionaries({"expires_seconds": st.sampled_from([0.5, 60, 3600])}),
        "endpoint": st.fixed_dictionaries({"bind": st.just({"on": {"in": "query", "explode": False}})}),
    },
)


def through_a_file(document):
    return read_document(write_document(document).encode())


@settings(max_examples=20)
@given(TOOLS)
def test_applying_an_export_changes_nothing(world, details):
    world.publish("made_up", "POST /things", **details)

    exported = through_a_file(export(world.tenant))

    assert exported["tools"][0]["description"] == details["description"]
    assert world.apply(**exported).changes == []


def test_an_export_rebuilds_the_tenant_elsewhere_without_drafts_or_secrets(world):
    world.apply(
        tools=[tool("stock", enabled=False), {"name": "idea", "description": "Some day."}],
        roles=[{"name": "客服", "tools": ["stock", "idea"]}],
        agents=[bot(roles=["客服"], pinned=["stock"])],
    )
    exported = through_a_file(export(world.tenant)) | {"tenant": uuid.uuid4().hex}

    world.apply(**exported)

    assert export(Tenant.objects.get(name=exported["tenant"])) == exported
    assert exported["tools"][0]["enabled"] is False and SECRET not in str(exported) and "idea" not in str(exported)


def test_a_named_tool_comes_with_its_lookups_and_their_services_only(world):
    refund = tool("refund", "POST /r", {"id": TEXT}, checks=[{"argument": "id", "tool": "order"}])
    world.apply(services=[{"name": "crm", "base_url": "https://crm.test"}], tools=[refund, tool("order"), tool("rest")])

    exported = export(world.tenant, ["refund"])

    assert [each["name"] for each in exported["services"] + exported["tools"]] == ["shop", "order", "refund"]
    assert "agents" not in exported
