from datetime import timedelta

import pytest
from django.conf import settings
from django.utils import timezone

from registry.actions.keys import revoke_key
from registry.models import Key


def answer(world, **options):
    response = world.request("GET", "/reach/tools", **options)
    return response.status_code, response.json().get("code")


@pytest.mark.parametrize("header", ["", "Bearer ", "Basic YTpi"])
def test_a_request_without_a_key_is_told_how_to_send_one(world, header):
    assert answer(world, headers={"Authorization": header}) == (401, "missing_key")


def test_a_key_works_until_it_expires(world, monkeypatch):
    end = timezone.now() + timedelta(hours=1)
    key = world.agent_key("bot", expires_at=end)
    assert answer(world, key=key) == (200, None)

    monkeypatch.setattr(timezone, "now", lambda: end)

    assert answer(world, key=key) == (401, "invalid_key")


def test_a_revoked_key_stops_at_once_and_the_agents_others_do_not(world):
    other = world.agent_key("bot")
    assert answer(world) == (200, None)

    revoke_key(world.actor, Key.objects.get(digest=Key.digest_of(world.key)))

    assert [answer(world), answer(world, key=other)] == [(401, "invalid_key"), (200, None)]


def test_only_an_agents_own_key_may_call(world):
    keys = [world.agent_key("bot", confirm=True), world.person_key(world.person("operator"))]

    assert [world.request("POST", "/reach/execute", {"name": "a"}, key=key).status_code for key in keys] == [403, 403]


def test_failed_keys_are_limited_and_a_good_key_is_not(world, monkeypatch):
    monkeypatch.setattr(settings, "REACH_FAILED_KEY_RATE", "3/365d")

    assert [answer(world, key=f"wrong-{number}")[0] for number in range(5)] == [401, 401, 401, 429, 429]
    assert int(world.request("GET", "/reach/tools", key="wrong")["Retry-After"]) > 0
    assert answer(world) == (200, None)
