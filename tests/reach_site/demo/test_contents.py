import pytest
from django.test import override_settings

from audit.models import ChangeLog
from reach_site.demo import contents
from reach_site.demo.guide import guide
from registry import access
from registry.actions.apply import apply
from registry.actions.base import Actor
from registry.actions.keys import revoke_key
from registry.actions.people import team_document
from registry.definitions.documents import parse_document
from registry.export import export
from registry.models import Account, Team, Tool
from tests.support.world import shop, tool

URL = "http://127.0.0.1:8123"


@pytest.fixture(autouse=True)
def home(world, tmp_path, monkeypatch):
    """The tenant of `world`, which has a real service named shop, stands for the default one."""
    monkeypatch.setattr(contents, "DEFAULT_TENANT", world.tenant.name)
    monkeypatch.setattr(contents, "_memory", lambda: tmp_path / "demo")


@pytest.fixture(autouse=True)
def quick_passwords():
    with override_settings(PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"]):
        yield


def run(url=URL):
    demo = contents.recall()
    return demo, contents.install(demo, url)


def edit(tenant, **sections):
    apply(parse_document({"tenant": tenant.name, **sections}, {}))


def test_each_login_has_its_role():
    demo, tenant = run()
    operator, owner, reviewer = (Account.objects.get(username=name) for name, _ in demo.logins.values())

    assert operator.is_superuser and operator.check_password(demo.logins["operator"][1])
    assert [service.name for service in access.usable_services(owner)] == ["shop"]
    assert team_document(Team.objects.get(tenant=tenant, name="finance"))["members"] == [reviewer.username]
    assert reviewer.has_perm("review_tool", Tool.objects.get(tenant=tenant, name="create_refund"))
    assert not reviewer.is_staff


def test_a_second_run_changes_nothing():
    demo, tenant = run()
    printed, changes = list(guide(demo, tenant, URL)), ChangeLog.objects.count()

    assert list(guide(*run(), URL)) == printed
    assert ChangeLog.objects.count() == changes


def test_a_tenant_in_use_is_left_alone(world):
    world.publish("query_order")
    before = export(world.tenant)

    demo, tenant = run()

    assert tenant != world.tenant and export(world.tenant) == before
    assert tenant.name in "".join(guide(demo, tenant, URL))


def test_a_person_with_the_name_of_a_login_is_left_alone(world):
    Account.objects.filter(username="demo-operator").delete()
    person = world.person("auditor", username="demo-operator")

    demo, _ = run()

    person.refresh_from_db()
    assert demo.logins["operator"][0] != "demo-operator"
    assert (person.roles, person.is_superuser, person.has_usable_password()) == (["auditor"], False, False)


def test_edits_to_the_demo_outlast_a_run_on_another_port():
    demo, tenant = run()
    edit(tenant, tools=[tool("check_stock", "GET /mine")])
    owner = Account.objects.get(username=demo.logins["owner"][0])
    owner.set_password("chosen-by-the-owner")
    owner.save()

    again, _ = run("http://127.0.0.1:8124")

    assert again.key == demo.key and again.service.definition.base_url == "http://127.0.0.1:8124"
    assert export(tenant, ["check_stock"])["tools"][0]["endpoint"]["url"] == "/mine"
    assert Account.objects.get(pk=owner.pk).check_password("chosen-by-the-owner")
    assert demo.logins["owner"][1] not in "".join(guide(again, tenant, URL))


def test_a_service_that_now_points_at_a_real_shop_is_not_taken_back(world):
    _, tenant = run()
    edit(tenant, services=[shop(world.upstream.url)])

    assert run()[1] != tenant
    assert export(tenant)["services"][0]["base_url"] == world.upstream.url


def test_a_revoked_key_is_replaced_and_stays_revoked(world):
    demo, tenant = run()
    revoke_key(Actor.command_line(tenant), demo.stored_key)

    again, _ = run()

    assert world.request("GET", "/reach/tools", key=demo.key).status_code == 401
    assert len(world.get("/reach/tools", key=again.key)["tools"]) == 6


def test_the_key_and_passwords_are_not_kept_as_plain_text(tmp_path):
    demo, _ = run()

    assert not any(text in (tmp_path / "demo").read_text() for text in (demo.key, demo.logins["owner"][1]))
