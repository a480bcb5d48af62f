from urllib.parse import urlencode

import pytest
from django.core.files.storage import storages
from django.utils import timezone

from gateway.models import StoredResult
from gateway.results import stored
from tests.support.upstream import Answer
from tests.support.world import user

AS_U1 = {"Reach-User-Id": "u1"}


@pytest.fixture
def result_id(world):
    world.publish("orders", response={"mask": ["phone"]})
    world.upstream.script(Answer({"orders": [{"id": n, "phone": "13800138000"} for n in range(100)]}))
    return world.call("orders", **user("u1"))["result_id"]


def page(world, result_id, headers=AS_U1, key=None, **query):
    return world.request("GET", f"/reach/results/{result_id}?{urlencode(query)}", headers=headers, key=key)


def test_the_whole_masked_result_is_filtered_and_then_paged(world, result_id):
    assert page(world, result_id, select="orders[?id >= `90`].id", offset=2, limit=3).json() == {
        "data": [92, 93, 94],
        "total": 10,
    }
    assert b"13800138000" not in page(world, result_id, select="orders", limit=100).content


def test_only_its_caller_reads_it_and_only_while_the_tool_is_granted(world, result_id):
    assert page(world, result_id, headers={}).status_code == 404
    assert page(world, result_id, key=world.add_agent("other")).status_code == 404
    world.apply(agents=[{"name": "bot"}])
    assert page(world, result_id).status_code == 404


def test_it_expires_and_its_file_is_removed(world, result_id):
    row = StoredResult.objects.get(pk=result_id)
    StoredResult.objects.filter(pk=result_id).update(expires_at=timezone.now())

    assert page(world, result_id).status_code == 404
    assert storages["results"].exists(row.path)
    stored.prune()
    assert not storages["results"].exists(row.path)


@pytest.mark.parametrize("select", ["orders[", "length(`1`)", "|".join(["[@,@]"] * 30), "to_string(@)", "(" * 400])
def test_a_select_that_is_wrong_or_would_multiply_the_result_is_refused(world, result_id, select):
    reply = page(world, result_id, select=select)

    assert (reply.status_code, reply.json()["code"]) == (400, "invalid_select")
