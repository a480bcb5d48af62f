"""A call's final envelope, posted to its agent as a Standard Webhook."""

import json

import httpx
from django.utils import timezone

from gateway.egress import http
from gateway.egress.deadline import Deadline
from gateway.ledger import entries
from gateway.models import Entry, Notice
from gateway.models.notices import Undelivered
from registry import encryption
from registry.definitions.agents import Callback
from registry.models import Agent

TIMEOUT_SECONDS = 15


def queue(entry: Entry) -> None:
    """The body is fixed now: an unknown write may have been settled by the time that it is sent."""
    agent = Agent.objects.filter(pk=entry.agent_id or 0).first()
    if not agent or not agent.settings.get("callback"):
        return
    try:
        envelope = entries.envelope_of(entry, entry.request["audit"]["request_id"])
    except encryption.Undecryptable:
        return
    event = {
        "type": "call.ended",
        "timestamp": (entry.ended_at or timezone.now()).isoformat(),
        "context": {"user_id": entry.user_id, "session_id": entry.session_id},
        "data": envelope,
    }
    # In ASCII: a service that cuts an emoji in half sends text that UTF-8 cannot hold.
    body = encryption.encrypt(json.dumps(event))
    Notice.objects.create(
        kind=Notice.Kind.CALLBACK, agent=agent, subject=entry.tool_name, entry=entry, encrypted_body=body
    )


def send(notice: Notice) -> bool:
    """To the address, and under the secret, of now. False if the agent no longer has a callback."""
    from standardwebhooks import Webhook  # web processes never send one

    assert notice.agent
    if not (given := notice.agent.settings.get("callback")):
        return False
    callback, body = Callback.model_validate(given), encryption.decrypt(notice.encrypted_body)
    message_id, now = f"msg_{notice.message_id.hex}", timezone.now()
    signer = Webhook(encryption.decrypt(notice.agent.encrypted_callback_secret))
    headers = {
        "Content-Type": "application/json",
        "User-Agent": "Agent-Reach",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": signer.sign(message_id, now, body),
    }
    request = httpx.Request("POST", callback.url, headers=headers, content=body.encode())
    try:
        reply = http.send(request, Deadline.after(TIMEOUT_SECONDS), internal=callback.internal, reuse=False)
    except http.Failed as error:
        raise Undelivered(str(error)) from None
    if not 200 <= reply.status < 300:
        raise Undelivered(f"HTTP {reply.status}")
    return True
