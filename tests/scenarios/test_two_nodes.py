"""Two web nodes and two workers behind nginx, on PostgreSQL and Redis. Each has a home of its own."""

import contextlib
import re
import signal
import ssl
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import httpx
import psycopg
import pytest

from tests.support.cluster import shared_keys, tls_proxy
from tests.support.databases import new_database_url
from tests.support.processes import Install, free_port, redis_server
from tests.support.upstream import Answer, Upstream
from tests.support.waiting import at_once, until
from tests.support.world import INTEGER, PASSWORD, bot, shop, tool

AMOUNT = {"amount": INTEGER}
TOOLS = [
    tool("stock", endpoint={"timeout_ms": 60_000}),
    tool("limited", rate_limit={"max_calls_per_minute": 1}),
    tool("pay", "POST /pay", AMOUNT, endpoint={"timeout_ms": 60_000}),
    tool("refund", "POST /refund", AMOUNT, confirmation_required=True),
]
SET_UP = f"""
from registry.actions.base import Actor
from registry.actions.keys import create_key
from registry.actions.people import PersonDefinition, save_person
from registry.models import Agent, Tenant
actor = Actor.command_line(Tenant.objects.get())
person = save_person(actor, PersonDefinition(username="lead", roles=["operator", "reviewer"], password="{PASSWORD}"))
agent = Agent.objects.get().account
print(create_key(actor, person), create_key(actor, agent), create_key(actor, agent), agent.keys.latest("pk").pk)
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory, postgres_url):
    folder, port = tmp_path_factory.mktemp("nodes"), free_port()
    with contextlib.ExitStack() as stack:
        upstream = stack.enter_context(Upstream())
        shared = shared_keys() | {
            "DATABASE_URL": new_database_url(postgres_url),
            "REDIS_URL": stack.enter_context(redis_server()),
            "REACH_PUBLIC_URL": f"https://127.0.0.1:{port}",
            "REACH_TRUSTED_PROXIES": "127.0.0.1",
            "REACH_FAILED_KEY_RATE": "4/d",
            "REACH_METRICS_TOKEN": "scraper-token",
        }
        names = ["web-a", "web-b", "worker-a", "worker-b"]
        nodes = [stack.enter_context(Install(folder / name, PGAPPNAME=name, **shared)) for name in names]
        # All at once on an empty database, as an orchestrator starts them.
        at_once(4, lambda index: nodes[index].start(names[index].split("-")[0]))
        nodes[0].apply(services=[shop(upstream.url)], tools=TOOLS, agents=[bot()])
        person_key, key, spare_key, spare_id = nodes[1].run("shell", "-v", 0, "-c", SET_UP).stdout.split()
        authority = stack.enter_context(tls_proxy(folder, port, nodes))
        time.sleep(1)  # a registry change reaches every node within a second
        clients = [stack.enter_context(node.client(key)) for node in nodes[:2]]
        yield SimpleNamespace(
            web=nodes[:2],
            workers=nodes[2:],
            clients=clients,
            upstream=upstream,
            authority=authority,
            settings=shared,
            person_key=person_key,
            spare=(spare_key, spare_id),
        )


def call(site, node, name, arguments=None, **rest):
    return site.clients[node % 2].post("/reach/execute", json={"name": name, "arguments": arguments, **rest}).json()


def approve(site, node, call_id):
    headers = {"Authorization": f"Bearer {site.person_key}"}
    return site.clients[node].post(f"/reach/calls/{call_id}/decision", json={"decision": "approve"}, headers=headers)


def through_proxy(site, source="127.0.0.1"):
    context = ssl.create_default_context()
    site.authority.configure_trust(context)
    transport = httpx.HTTPTransport(verify=context, local_address=source)
    return httpx.Client(base_url=site.settings["REACH_PUBLIC_URL"], transport=transport, timeout=60, trust_env=False)


def post_form(browser, path, **fields):
    headers = {"Origin": str(browser.base_url).rstrip("/"), "X-CSRFToken": browser.cookies["csrftoken"]}
    return browser.post(path, data=fields, headers=headers)


def query(site, sql):
    with psycopg.connect(site.settings["DATABASE_URL"]) as connection:
        return connection.execute(sql).fetchall()


def test_a_key_revoked_through_the_proxy_fails_on_both_nodes_within_a_second(site):
    key, key_id = site.spare

    def statuses():
        headers = {"Authorization": f"Bearer {key}"}
        return [client.get("/reach/tools", headers=headers).status_code for client in site.clients]

    assert statuses() == [200, 200]
    with through_proxy(site) as browser:
        browser.get("/login/")
        signed_in = post_form(browser, "/login/", username="lead", password=PASSWORD)
        assert [browser.get("/admin/").status_code for _ in site.web] == [200, 200]
        assert post_form(browser, "/admin/registry/agent/1/keys/", revoke=key_id).status_code == 302
    time.sleep(1)

    assert statuses() == [401, 401]
    assert all("Secure" in cookie for cookie in signed_in.headers.get_list("set-cookie"))


def test_a_form_from_another_origin_is_refused_behind_the_proxy(site):
    with through_proxy(site) as browser:
        browser.get("/login/")
        headers = {"Origin": "https://elsewhere.example", "X-CSRFToken": browser.cookies["csrftoken"]}
        assert browser.post("/login/", headers=headers).status_code == 403
        assert browser.get("/metrics", headers={"Authorization": "Bearer scraper-token"}).status_code == 404


def test_bad_keys_are_counted_by_the_clients_own_address_over_both_nodes(site):
    def attempt(client, claimed):
        return client.get("/reach/tools", headers={"Authorization": "Bearer no", "X-Forwarded-For": claimed})

    with through_proxy(site, "127.0.0.2") as first, through_proxy(site, "127.0.0.3") as second:
        assert [attempt(first, f"192.0.2.{n}").status_code for n in range(6)] == [401] * 4 + [429] * 2
        assert attempt(second, "127.0.0.2").status_code == 401


def test_a_limit_is_shared(site):
    site.upstream.script()

    statuses = at_once(10, lambda node: call(site, node, "limited")["status"])

    assert (sorted(statuses), len(site.upstream.received)) == (["ok"] + ["rate_limited"] * 9, 1)


@pytest.mark.parametrize(("amount", "options"), [(1, {}), (2, {"idempotency_key": "once"})])
def test_a_write_that_races_on_both_nodes_is_sent_once(site, amount, options):
    site.upstream.script(Answer({"paid": True}, after=0.2))

    envelopes = at_once(16, lambda node: call(site, node, "pay", {"amount": amount}, **options))

    assert {each["call_id"] for each in envelopes} == {site.upstream.only.headers["idempotency-key"]}


def test_calls_held_on_one_node_and_approved_on_both_run_once_under_two_workers(site):
    site.upstream.script(Answer({"refunded": True}, after=0.2))
    held = [call(site, 0, "refund", {"amount": amount})["call_id"] for amount in range(6)]

    decisions = at_once(12, lambda index: approve(site, index % 2, held[index // 2]).status_code)

    assert sorted(decisions) == [200] * 6 + [409] * 6
    assert [site.clients[1].get(f"/reach/calls/{each}?wait=30").json()["status"] for each in held] == ["ok"] * 6
    assert sorted(each.json["amount"] for each in site.upstream.received) == list(range(6))
    until(lambda: sum(map(refunds_counted, site.workers)) == 6)


def refunds_counted(worker):
    with worker.client("scraper-token") as client:
        assert client.get("/reach/tools").status_code == 404
        found = re.search(r'reach_calls_total{status="ok".*tool="refund"} (\S+)', client.get("/metrics").text)
    return float(found[1]) if found else 0


def test_a_large_result_stored_by_one_node_is_paged_by_the_other(site):
    site.upstream.script(Answer(list(range(500))))

    result_id = call(site, 0, "stock")["result_id"]

    assert site.clients[1].get(f"/reach/results/{result_id}?offset=498").json()["data"] == [498, 499]


def test_waiting_calls_hold_no_database_connections(site):
    waiting, released = 90, []
    site.upstream.script(lambda received: until(lambda: released, 60) and Answer({}))

    def send(index):
        return call(site, 0, "pay", {"amount": 100 + index}) if index % 2 else call(site, 0, "stock")

    with ThreadPoolExecutor(waiting) as threads:
        envelopes = threads.map(send, range(waiting))
        try:
            until(lambda: len(site.upstream.received) == waiting, 60)
            connections = query(site, "SELECT state FROM pg_stat_activity WHERE application_name = 'web-a'")
        finally:
            released.append(True)

    assert {each["status"] for each in envelopes} == {"ok"}
    assert 1 <= len(connections) <= 10 and ("idle in transaction",) not in connections


def test_two_workers_seal_one_chain_and_stop_cleanly(site):
    until(lambda: query(site, "SELECT 1 FROM audit_seal"))
    for worker in site.workers:
        worker.process.send_signal(signal.SIGTERM)

    assert [worker.process.wait(60) for worker in site.workers] == [0, 0]
    assert "intact" in site.web[0].run("verify_audit").stdout
    assert not any("Traceback" in node.log for node in (*site.web, *site.workers))


def test_a_node_without_the_shared_keys_refuses_to_start(site, tmp_path):
    with Install(tmp_path, DATABASE_URL=site.settings["DATABASE_URL"]) as stranger:
        refused = stranger.run("web", "--port", stranger.port, check=False)

    assert refused.returncode and "REACH_ENCRYPTION_KEYS, REACH_AUDIT_KEYS" in refused.stderr
