"""The clients, publishing and the LangChain adapter against a running gateway."""

import asyncio
import inspect
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from audit.models import ConversationLog
from reach import AsyncClient, Client, GatewayError, HTTPTool, ToolRegistry, ToolSpec
from registry.models import Service, Tool
from tests.support.upstream import Answer, Upstream
from tests.support.waiting import until
from tests.support.world import INTEGER, TEXT, tool

TOOLS = [
    tool("get_order", "GET /orders", {"id": TEXT, "self": TEXT, "run_manager": TEXT}, keywords=["parcel"]),
    tool("pay", "POST /payments", {"amount": INTEGER, "by": TEXT}, ["amount"]),
    tool("refund", "POST /refunds", {"amount": INTEGER}, confirmation_required=True),
    tool("close", "POST /closures", confirmation_required=True, approval={"by": "user"}),
    tool("mine", "GET /mine", {"who": TEXT}, inject={"who": "user.id + user.attributes.shop"}),
    tool("secret", "GET /secret", permission={"roles": ["admin"]}),
]


class Awaiting:
    """An AsyncClient that is called as a Client is."""

    def __init__(self, client, thread):
        self.client, self.thread = client, thread

    def __getattr__(self, name):
        def method(*args, **kwargs):
            value = getattr(self.client, name)(*args, **kwargs)
            if inspect.isawaitable(value):
                return asyncio.run_coroutine_threadsafe(value, self.thread).result()
            return Awaiting(value, self.thread)

        return method


@pytest.fixture
def connect(request, world, served):
    world.apply(tools=TOOLS)
    if getattr(request, "param", "sync") == "sync":
        yield lambda key=world.key: Client(served.url, key)
        return
    loop = asyncio.new_event_loop()
    with ThreadPoolExecutor() as threads:
        threads.submit(loop.run_forever)
        yield lambda key=world.key: Awaiting(AsyncClient(served.url, key), loop)
        loop.call_soon_threadsafe(loop.stop)


both = pytest.mark.parametrize("connect", ["sync", "async"], indirect=True)


@both
def test_tools_are_listed_called_and_paged(connect, upstream):
    client = connect()
    upstream.script(Answer(list(range(100))))
    listed = client.execute("get_order", {"id": 7}, usage={"prompt_tokens": 9}, intent="查订单")

    assert "get_order" in [each["name"] for each in client.tools("anthropic")]
    assert client.search("my parcel", limit=1, format="openai")[0]["function"]["name"] == "get_order"
    assert client.route("my parcel")["tool"] == "get_order"
    assert (listed["status"], upstream.only.target) == ("ok", "/orders?id=7")
    assert client.get_result(listed["result_id"], offset=98) == {"data": [98, 99], "total": 100}
    assert client.execute(model_output='{"name": "pay", "arguments": {}}')["status"] == "validation_error"


@both
def test_a_held_call_is_listed_decided_and_awaited(connect, world):
    client, reviewer = connect(), connect(world.person_key(world.person("reviewer")))
    first, second = (client.execute("refund", {"amount": amount})["call_id"] for amount in (1, 2))

    assert [each["call_id"] for each in client.calls("pending_approval")] == [second, first]
    assert client.cancel(second)["status"] == "expired"
    reviewer.decide(first, "approve")
    assert client.get_call(first, wait=30)["status"] == "ok"
    with pytest.raises(GatewayError) as refusal:
        reviewer.decide(first, "reject")
    assert (refusal.value.status, refusal.value.code) == (409, "too_late")


@both
def test_a_user_confirms_and_a_reviewer_settles(connect, world, upstream):
    upstream.script(Answer(status=500))
    client, relay = (
        connect(key).with_context(user_id="张三") for key in (world.key, world.agent_key("bot", confirm=True))
    )
    call_id = client.execute("close")["call_id"]
    relay.confirm(call_id, "approve")

    assert client.get_call(call_id, wait=30)["status"] == "unknown"
    assert connect(world.person_key(world.person("reviewer"))).settle(call_id, "succeeded")["status"] == "ok"


@both
def test_the_context_reaches_rules_injection_and_the_log(connect, world, upstream):
    client = connect().with_context(user_id="张三", session_id="会话 1", roles=["admin"], attributes={"shop": "@7"})
    client.execute("mine")
    client.log_events("会话 1", [{"kind": "user", "content": "你好"}])

    assert upstream.only.query == [("who", "张三@7")]
    assert "secret" in [each["name"] for each in client.tools()]
    row = ConversationLog.objects.get(tenant=world.tenant.name)
    assert (row.session_id, row.user_id, row.content) == ("会话 1", "张三", "你好")


def test_a_batch_carries_on_after_an_approval(connect, world, upstream):
    client, reviewer = connect(), connect(world.person_key(world.person("reviewer")))
    calls = [{"name": name, "arguments": {"amount": n}} for n, name in enumerate(["pay", "refund", "pay"])]
    with ThreadPoolExecutor() as threads:
        reply = threads.submit(client.batch, calls, wait=30)
        reviewer.decide(until(lambda: client.calls("pending_approval"))[0]["call_id"], "approve")

    assert [each["status"] for each in reply.result()["results"]] == ["ok"] * 3
    assert [each.json["amount"] for each in upstream.received] == [0, 1, 2]


def test_a_write_whose_reply_is_lost_runs_once(connect, world, served, upstream):
    def relay(received):
        headers = {"Authorization": received.headers["authorization"]}
        return httpx.post(served.url + received.target, content=received.body, headers=headers).json()

    with Upstream() as proxy:
        proxy.script(lambda it: Answer(relay(it), hang_up=True), lambda it: Answer(relay(it)))
        paid = Client(proxy.url, world.key).execute("pay", {"amount": 5})

    assert (paid["status"], paid["meta"]["replayed"], len(upstream.received)) == ("ok", True, 1)


def test_the_clients_own_keys_do_not_let_a_model_repeat_a_write(connect, upstream):
    client = connect()
    upstream.script(Answer({}), Answer(status=500))
    statuses = [client.execute("pay", {"amount": amount})["status"] for amount in (1, 1, 2, 2)]
    held = [client.batch([{"name": "refund"}])["results"][0]["call_id"] for _ in range(2)]

    assert (statuses, len(upstream.received)) == (["ok", "duplicate", "unknown", "unknown"], 2)
    assert held[0] == held[1]


def test_a_callers_key_alone_decides(connect, upstream):
    assert [connect().execute("pay", {"amount": 1}, idempotency_key=key)["status"] for key in "aba"] == ["ok"] * 3
    assert len(upstream.received) == 2


def registry_of(*tools):
    registry = ToolRegistry()
    for each in tools:
        registry.register(each)
    return registry


def coupon(url, **changes):
    given = {
        "name": "issue_coupon",
        "description": "Issue a coupon.",
        "url": f"{url}/coupons",
        "method": "POST",
        "params_schema": {"type": "object", "properties": {"amount": INTEGER}},
        "headers": {"Authorization": "Bearer ${token}", "X-Channel": "agent"},
        "permission": {"roles": ["admin"]},
    }
    return HTTPTool(**given | changes)


def test_a_published_tool_runs_on_the_gateway_with_its_credential(connect, world, upstream, monkeypatch):
    monkeypatch.setenv("token", "s3cret-from-env")
    operator = connect(world.person_key(world.person("operator", superuser=True)))
    registry = registry_of(
        coupon(upstream.url, method="GET"),
        coupon(upstream.url, name="unreviewed_write"),
        ToolSpec("local", "Stays here.", {}, print),
    )

    assert registry.publish(operator, internal=True) == {"issue_coupon": "published", "unreviewed_write": "waiting"}
    client = connect(world.add_agent("second", tools=["issue_coupon"]))
    assert client.execute("issue_coupon", {"amount": "5"})["status"] == "forbidden"
    assert client.with_context(user_id="u", roles=["admin"]).execute("issue_coupon", {"amount": "5"})["status"] == "ok"
    sent = upstream.only
    assert (sent.target, sent.headers["authorization"]) == ("/coupons?amount=5", "Bearer s3cret-from-env")
    assert sent.headers["x-channel"] == "agent"
    assert "s3cret" not in Tool.objects.get(tenant=world.tenant, name="issue_coupon").published.text


def test_publishing_changes_only_the_credential_of_a_service(connect, world, upstream, monkeypatch):
    monkeypatch.setenv("token", "rotated")
    world.change_service(rate_limit={"max_calls_per_minute": 77})
    operator = connect(world.person_key(world.person("operator")))
    registry_of(coupon(upstream.url, service="shop", headers={"X-Key": "${token}"})).publish(operator)
    assert Service.objects.get(tenant=world.tenant).definition.auth.name == "X-Key"
    registry_of(coupon(upstream.url, service="shop", headers={"X-Api-Key": "written-in-code"})).publish(operator)
    assert "written-in-code" not in Tool.objects.get(tenant=world.tenant, name="issue_coupon").latest.text

    service = Service.objects.get(tenant=world.tenant).definition
    assert (service.rate_limit.max_calls_per_minute, service.internal, service.auth.name) == (77, True, "X-Api-Key")
    with pytest.raises(ValueError, match="service shop is at"):
        registry_of(coupon("https://other.test", service="shop")).publish(operator)


def test_publishing_names_what_is_wrong_before_it_sends(connect, world, upstream, monkeypatch):
    monkeypatch.delenv("token", raising=False)
    with pytest.raises(LookupError, match="token is not set"):
        registry_of(coupon(upstream.url)).publish(connect())
    monkeypatch.setenv("token", "t")
    with pytest.raises(ValueError, match="other has another address or credential"):
        other = coupon(upstream.url, name="other", headers={"Authorization": "Bearer u"})
        registry_of(coupon(upstream.url), other).publish(connect())
    with pytest.raises(GatewayError, match="person's key"):
        registry_of(coupon(upstream.url)).publish(connect())


def test_langchain_binds_and_runs_the_tools(connect, upstream):
    from langchain_core.utils.function_calling import convert_to_openai_tool

    from reach.langchain import gateway_tools

    client = connect()
    tools = {each.name: each for each in gateway_tools(client)}
    asked = {"type": "tool_call", "id": "c1", "name": "get_order", "args": {"id": 7, "self": "a", "run_manager": "b"}}
    message = tools["get_order"].invoke(asked)
    refused = asyncio.run(tools["pay"].ainvoke(asked | {"name": "pay", "args": {}}))

    assert [convert_to_openai_tool(each) for each in tools.values()] == client.tools("openai")
    assert (message.tool_call_id, message.artifact["status"]) == ("c1", "ok") and '"done":true' in message.content
    assert upstream.only.target == "/orders?id=7&self=a&run_manager=b"
    assert "validation_error" in refused.content
    assert [each.name for each in gateway_tools(client, query="parcel")] == ["get_order"]
