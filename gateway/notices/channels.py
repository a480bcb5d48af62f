"""Sends a notification through Apprise."""

import json
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.utils import translation
from django.utils.translation import gettext as _

from audit import database
from gateway.egress import guard
from gateway.models import Notice
from gateway.models.notices import Undelivered
from gateway.notices import messages
from registry import encryption
from registry.actions.channels import VENDOR_HOSTED
from registry.models import Channel


def send(notice: Notice) -> bool:
    """False if there is no longer anything to say."""
    from gateway.notices import transport  # loads Apprise, which web processes seldom need

    assert notice.channel
    if not (message := _worded(notice, notice.channel)):
        return False
    service = _service(notice.channel, notice.recipient)
    try:
        with transport.carried(internal=notice.channel.internal) as carrier:
            error = _notify(service, message)
    except guard.AddressRefused as refusal:
        raise Undelivered(str(refusal)) from None
    if error:
        raise Undelivered(carrier.failure or error)
    if type(service).__name__ in VENDOR_HOSTED and (error := _refusal_in(carrier.answer)):
        raise Undelivered(error)
    return True


def _refusal_in(answer: bytes) -> str:
    """DingTalk and WeCom refuse inside an HTTP 200, and Apprise does not look there."""
    with suppress(ValueError):
        if isinstance(said := json.loads(answer), dict) and said.get("errcode"):
            facts = {"code": said["errcode"], "reason": said.get("errmsg", "")}
            return _("The service refused the message with code %(code)s: %(reason)s") % facts
    return ""


@database.reads
def _worded(notice: Notice, channel: Channel) -> messages.Message | None:
    with translation.override(channel.language or settings.LANGUAGE_CODE):
        return messages.worded(notice, channel.tenant_id)


def _service(channel: Channel, recipient: str) -> Any:
    from apprise import Apprise, AppriseAsset  # loads over a hundred plugins

    # With no image, a message loads nothing from Apprise's site.
    asset = AppriseAsset(
        app_id="Agent-Reach", app_desc="Agent-Reach", image_url_mask="", image_url_logo="", async_mode=False
    )
    service: Any = Apprise.instantiate(encryption.decrypt(channel.encrypted_url), asset=asset)
    if not service:
        raise Undelivered(_("Apprise cannot read the channel's address."))
    service.redirects = False
    if recipient:
        service.targets, service.cc, service.bcc = [(False, recipient)], set(), set()
    return service


def _notify(service: Any, message: messages.Message) -> str:
    """The reason, if it failed."""
    from apprise import Apprise, NotifyFormat

    with Apprise(service, asset=service.asset).notify(
        message.body, message.title, body_format=NotifyFormat.TEXT
    ) as result:
        if result:
            return ""
        reasons = " ".join(line.message for line in result.logs())
    return reasons or _("The service did not accept the message.")
