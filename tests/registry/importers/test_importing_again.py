import io
import json

import pytest
from django.core.management import CommandError, call_command

from registry.actions.base import Actor
from registry.actions.imports import Plan
from registry.actions.services import set_owners
from registry.actions.tools import save_tool, set_enabled
from registry.definitions.checks import checked_tool
from registry.errors import Invalid
from registry.models import ImportedOperation, Service, Tool
from tests.support.openapi import body, document, imported, obj, parameter
from tests.support.world import INTEGER, TEXT


def orders(*parameters, path="/orders", **changes):
    operation = {"operationId": "list", "summary": "Lists.", "parameters": [parameter("page"), *parameters]}
    return document({path: {"get": operation | changes}})


def stored(world):
    return Tool.objects.get(tenant=world.tenant)


def edit(world, publish=True, **changes):
    save_tool(world.actor, checked_tool(stored(world).latest.document | changes), publish=publish)


def test_the_same_document_changes_nothing(world):
    imported(world, orders())
    assert [item.state for item in imported(world, orders()).items] == ["unchanged"]
    assert stored(world).revisions.count() == 1


def test_edits_and_the_switch_are_kept_beside_the_documents_changes(world):
    imported(world, orders(parameter("old")))
    edit(world, description="Mine.", response={"mask": ["phone"]})
    set_enabled(world.actor, stored(world), False)
    (item,) = imported(world, orders(parameter("Shop", "header", required=True), summary="Theirs.")).items
    assert (item.state, item.changes) == ("changed", ["parameters.Shop", "parameters.old"])
    assert item.remarks[0].endswith(": description")
    live = stored(world).published.definition
    assert (live.description, live.response.mask, live.argument_names) == ("Mine.", ["phone"], ["page", "Shop"])
    assert (live.endpoint.destination("Shop"), stored(world).enabled) == (("header", "Shop"), False)


def test_a_parameter_that_an_owner_removed_stays_removed(world):
    imported(world, orders(parameter("debug")))
    edit(world, parameters=obj(page=TEXT))
    imported(world, orders(parameter("debug", "header", INTEGER, required=True)))
    assert stored(world).published.definition.argument_names == ["page"]


@pytest.mark.parametrize(
    "change", [{"operationId": "renamed"}, {"path": "/v2/orders"}, {"path": "/orders/", "operationId": ""}]
)
def test_a_tool_keeps_its_name_when_its_operation_is_renamed_or_moved(world, change):
    imported(world, orders())
    plan = imported(world, orders(**change))
    assert (stored(world).name, plan.gone) == ("shop_list", [])
    assert stored(world).published.definition.endpoint.url == change.get("path", "/orders")


def test_a_new_parameter_does_not_take_the_name_that_a_rule_guards(world):
    refund = body(obj(amount=INTEGER))
    imported(world, document({"/refunds": {"post": refund}}))
    imported(world, document({"/refunds": {"post": refund | {"parameters": [parameter("amount")]}}}))
    endpoint = stored(world).published.definition.endpoint
    assert [endpoint.destination(name) for name in ("amount", "query_amount")] == [
        ("body", "amount"),
        ("query", "amount"),
    ]


def test_a_change_that_would_break_a_guard_is_skipped(world):
    imported(world, orders(parameter("all")))
    edit(world, confirmation_required="args.all == 'yes'")
    (item,) = imported(world, orders()).items
    assert (item.state, "confirmation_required" in item.reason) == ("skipped", True)
    assert "all" in stored(world).latest.definition.argument_names


def test_publishing_takes_its_own_drafts_live_but_not_someone_elses(world):
    imported(world, orders(), publish=False)
    assert not stored(world).published
    imported(world, orders())
    edit(world, publish=False, description="Half done.")
    for _again in range(2):
        (item,) = imported(world, orders(parameter("size"))).items
        assert "stays a draft" in item.remarks[0]
    assert stored(world).published.definition.description == "Lists."
    assert stored(world).draft.definition.argument_names == ["page", "size"]


def test_a_dropped_operation_is_reported_and_another_document_is_left_alone(world):
    imported(world, orders())
    other = imported(world, orders(path="/carts") | {"info": {"title": "Carts"}})
    assert (other.items[0].state, other.gone) == ("new", [])
    assert [tool.name for tool in imported(world, document({"/new": {"get": {}}})).gone] == ["shop_list"]


def test_a_tool_brought_from_another_environment_is_not_doubled(world):
    imported(world, orders())
    ImportedOperation.objects.filter(tool=stored(world)).delete()
    assert imported(world, orders()).items[0].state == "unchanged"
    assert imported(world, orders(parameter("size"))).items[0].changes == ["parameters.size"]


def test_an_edit_made_during_the_import_is_not_overwritten(world):
    imported(world, orders())
    plan = Plan(world.actor, Service.objects.get(tenant=world.tenant), orders(parameter("size")))
    edit(world, description="Meanwhile.")
    plan.save(plan.items[0])
    assert (plan.items[0].state, stored(world).latest.definition.description) == ("skipped", "Meanwhile.")


def test_an_owner_imports_only_into_their_own_service(world):
    owner = world.person("owner")
    with pytest.raises(Invalid, match="may build on"):
        imported(world, orders(), Actor.of(owner))
    set_owners(world.actor, Service.objects.get(tenant=world.tenant), [owner.username], [])
    assert imported(world, orders(), Actor.of(owner), publish=False).items[0].tool.owner == owner


def test_the_command_reports_progress_and_changes(world, tmp_path):
    def run(given, *words, service="shop"):
        (file := tmp_path / "api.json").write_text(json.dumps(given))
        out, err = io.StringIO(), io.StringIO()
        options = ["--service", service, "--tenant", world.tenant.name, *words]
        call_command("import_openapi", file, *options, stdout=out, stderr=err)
        return out.getvalue(), err.getvalue()

    given = orders()
    given["paths"]["/orders"]["trace"] = {}
    report, progress = run(given, "--json")
    assert json.loads(report) == {
        "imported": [{"name": "shop_list", "method": "GET", "path": "/orders"}],
        "skipped": [{"method": "TRACE", "path": "/orders", "reason": "A tool cannot use the method TRACE."}],
    }
    assert "Checked 2 of 2" in progress and not stored(world).published
    assert run(orders(parameter("size")), "--publish")[0].splitlines() == [
        "Changed: shop_list (parameters.size)",
        "0 new, 1 changed, 0 unchanged, 0 skipped.",
    ]
    with pytest.raises(CommandError, match="Did you mean “shop”"):
        run(given, service="shp")
