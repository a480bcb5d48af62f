"""A query, a refund and a notification, by the official clients and by the runtime, against the demo shop."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from reach import AgentRuntime, Client
from tests.support.model import call
from tests.support.waiting import until


def by_openai(gateway, words):
    from openai import OpenAI

    messages = [{"role": "user", "content": words}]
    while True:
        reply = OpenAI().chat.completions.create(model="m", messages=messages, tools=gateway.tools("openai"))
        if not (message := reply.choices[0].message).tool_calls:
            return message.content
        messages += [message, *gateway.batch(format="openai", message=reply, usage=reply.usage, wait=60)["messages"]]


def by_openai_responses(gateway, words):
    from openai import OpenAI

    items = [{"role": "user", "content": words}]
    while True:
        reply = OpenAI().responses.create(model="m", input=items, tools=gateway.tools("openai_responses"))
        if not (results := gateway.batch(format="openai_responses", message=reply.output, wait=60)["messages"]):
            return reply.output_text
        items += [*reply.output, *results]


def by_anthropic(gateway, words):
    from anthropic import Anthropic

    messages = [{"role": "user", "content": words}]
    while True:
        reply = Anthropic().messages.create(
            model="m", max_tokens=99, messages=messages, tools=gateway.tools("anthropic")
        )
        if reply.stop_reason != "tool_use":
            return reply.content[0].text
        results = gateway.batch(format="anthropic", message=reply, usage=reply.usage, wait=60)["messages"]
        messages += [{"role": "assistant", "content": reply.content}, *results]


def by_runtime(gateway, words):
    return AgentRuntime(gateway=gateway).chat(words, wait=60)


@pytest.mark.parametrize(
    ("converse", "amount"), [(by_openai, 1.01), (by_openai_responses, 1.02), (by_anthropic, 1.03), (by_runtime, 1.04)]
)
def test_a_query_a_refund_and_a_notification(converse, amount, shop_demo, model):
    words = f"订单DD2024001退{amount}元，然后通知客户"
    model.replies[words] = [
        call("query_order", order_id="DD2024001"),
        lambda seen: call("create_refund", order_id=seen[0]["data"]["order_id"], amount=str(amount)),
        lambda seen: call("send_notification", recipient=seen[0]["data"]["customer_name"], message=seen[1]["message"]),
        lambda seen: f"{seen[2]['data']['recipient']}: {seen[2]['data']['message']}",
    ]
    gateway = Client(shop_demo.url, shop_demo.agent_key).with_context(user_id=converse.__name__)
    reviewer = Client(shop_demo.url, shop_demo.reviewer_key)

    def refunded():
        return gateway.execute("query_order", {"order_id": "DD2024001"})["data"]["refunded_amount"]

    before = refunded()
    with ThreadPoolExecutor() as threads:
        answer = threads.submit(converse, gateway, words)
        (held,) = until(lambda: answer.result() if answer.done() else gateway.calls("pending_approval"), 60)
        assert refunded() == before
        reviewer.decide(held["call_id"], "approve")

    refund_id = gateway.get_call(held["call_id"])["data"]["refund_id"]
    assert answer.result() == f"张三: Refund {refund_id} is on its way."
    assert refunded() == pytest.approx(before + amount)
    assert [(each["tool"], each["status"]) for each in gateway.calls()] == [
        ("send_notification", "ok"),
        ("create_refund", "ok"),
    ]
