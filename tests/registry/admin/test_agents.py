import base64
import re
from datetime import timedelta

import pytest
from django.utils import timezone

from audit.models import ChangeLog
from registry import encryption
from registry.actions.agents import agent_document
from registry.models import Agent, Role
from tests.support.forms import add, edit

SIGNING = base64.b64encode(b"0123456789abcdef0123").decode()


@pytest.fixture
def operator(world):
    return world.signed_in(world.person("operator"))


def agent(world, name="bot"):
    return Agent.objects.get(tenant=world.tenant, name=name)


def new_key(client, holder, **form):
    response = client.post(f"/admin/registry/agent/{holder.pk}/keys/", form)
    return response, re.search(r"reach_\w+_[0-9a-f]{48}", response.content.decode())[0]


def test_an_agent_is_defined_by_plain_fields(world, operator):
    world.publish("find")
    lists = {"tools": ["find"], "services": ["shop"], "roles": ["客服"], "user_roles": ["vip"], "pinned": ["find"]}
    callback = {"callback_url": "https://app.example.com/hook", "callback_secret": SIGNING}
    add(operator, Agent).save(name="helper", level="write", rate_limit_max_calls_per_minute="9", **lists, **callback)
    saved = agent(world, "helper")
    assert agent_document(saved) == lists | {
        "name": "helper",
        "level": "write",
        "rate_limit": {"max_calls_per_minute": 9},
        "callback": {"url": "https://app.example.com/hook"},
    }
    assert encryption.decrypt(saved.encrypted_callback_secret) == SIGNING
    assert SIGNING not in edit(operator, saved).text


def test_saving_an_untouched_page_changes_nothing(world, operator):
    changes = ChangeLog.objects.filter(tenant=world.tenant.name)
    before = changes.count()
    edit(operator, agent(world)).save()
    assert changes.count() == before


def test_a_grant_made_meanwhile_is_not_lost(world, operator):
    mine = edit(operator, agent(world))
    world.publish("find")
    edit(operator, agent(world)).save(tools=["find"])
    mine.refused(level="read").save()
    document = agent_document(agent(world))
    assert document["tools"] == ["find"] and "level" not in document


def test_a_role_grants_its_tools_to_its_agents(world, operator):
    world.publish("find")
    add(operator, Role).save(name="support", tools=["find"])
    add(operator, Agent).save(name="helper", roles=["support"])
    _, key = new_key(operator, agent(world, "helper"))
    assert [tool["name"] for tool in world.get("/reach/tools", key=key)["tools"]] == ["find"]


def test_a_new_key_is_in_one_response_and_nowhere_else(world, operator):
    response, key = new_key(operator, agent(world), days="30")
    assert "no-store" in response["Cache-Control"]
    assert key not in f"{response.headers}{operator.cookies}{dict(operator.session)}"
    assert key not in edit(operator, agent(world)).text
    assert not ChangeLog.objects.filter(after__contains=key).exists()
    left = agent(world).account.keys.first().expires_at - timezone.now()
    assert timedelta(days=29) < left <= timedelta(days=30)


def test_a_confirm_key_cannot_call_tools(world, operator):
    _, key = new_key(operator, agent(world), kind="confirm")
    assert world.request("GET", "/reach/tools", key=key).status_code == 403


def test_a_revoked_key_stops_working(world, operator):
    operator.post(f"/admin/registry/agent/{agent(world).pk}/keys/", {"revoke": agent(world).account.keys.get().pk})
    assert world.request("GET", "/reach/tools").status_code == 401
