"""The words of a notification. They hold registry names and a link, and nothing that a model or a user wrote."""

import math
import re
from typing import NamedTuple

from django.conf import settings
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from gateway.models import Decision, Entry, Notice, ServiceHealth
from gateway.pipeline.holding import review_url

# A registry name may hold these, and a chat would make a mention or a link of them.
_ACTIVE = re.compile(r"[^\w -]")


class Message(NamedTuple):
    title: str
    body: str


def worded(notice: Notice, tenant_id: int) -> Message | None:
    """In the active language. None if there is no longer anything to say."""
    match notice.kind:
        case Notice.Kind.HELD | Notice.Kind.REMINDER:
            message = _approval(notice)
        case Notice.Kind.UNKNOWN:
            message = _unknown(notice, tenant_id)
        case Notice.Kind.BREAKER:
            message = _breaker(notice, tenant_id)
        case _:
            body = _("This channel works. Calls that wait for approval are listed here:")
            message = Message(_("Test message"), f"{body}\n{settings.REACH_PUBLIC_URL}/review/")
    # Chat bots can be set to accept only messages that hold a keyword, so one word is always there.
    prefix = f"Agent-Reach {settings.REACH_ENVIRONMENT}".strip()
    return message and message._replace(title=f"[{prefix}] {message.title}")


def _approval(notice: Notice) -> Message | None:
    waiting = Entry.objects.filter(pk=notice.entry_id or "", status=Entry.Status.PENDING, due_at__gt=timezone.now())
    if not (entry := waiting.first()):
        return None
    approvals = entry.decisions.filter(kind=Decision.Kind.APPROVE)
    if notice.recipient and approvals.filter(person__email=notice.recipient).exists():
        return None
    facts = {
        "tool": entry.tool_name,
        "agent": _inert(entry.agent_name),
        "time": f"{timezone.localtime(entry.due_at):%Y-%m-%d %H:%M %Z}",
        "minutes": (minutes := math.ceil((entry.due_at - timezone.now()).total_seconds() / 60)),
        "given": approvals.count(),
        "needed": entry.quorum,
    }
    if notice.kind == Notice.Kind.HELD:
        title = _("Approval needed: %(tool)s")
    else:
        title = ngettext("Expires in %(minutes)d minute: %(tool)s", "Expires in %(minutes)d minutes: %(tool)s", minutes)
    lines = [_("%(agent)s asks to run %(tool)s. Unless it is approved by %(time)s, it expires.") % facts]
    if entry.quorum > 1:
        lines.append(_("It has %(given)d of the %(needed)d approvals that it needs.") % facts)
    return Message(title % facts, "\n".join([*lines, review_url(entry.pk)]))


def _unknown(notice: Notice, tenant_id: int) -> Message | None:
    unsettled = Entry.objects.filter(tenant_id=tenant_id, status=Entry.Status.UNKNOWN, tool_name=notice.subject)
    if not (latest := unsettled.order_by("ended_at").values_list("pk", flat=True).last()):
        return None
    facts = {"tool": notice.subject, "count": (count := unsettled.count())}
    body = ngettext(
        "%(count)d write by %(tool)s may or may not have happened. A reviewer must settle it:",
        "%(count)d writes by %(tool)s may or may not have happened. A reviewer must settle them. The latest:",
        count,
    )
    return Message(_("Outcome unknown: %(tool)s") % facts, f"{body % facts}\n{review_url(latest)}")


def _breaker(notice: Notice, tenant_id: int) -> Message:
    facts = {"service": _inert(notice.subject), "time": f"{timezone.localtime(notice.created_at):%Y-%m-%d %H:%M %Z}"}
    lines = [_("Calls to %(service)s kept failing, so at %(time)s the gateway stopped sending them.") % facts]
    if ServiceHealth.objects.filter(service__tenant=tenant_id, service__name=notice.subject, open_until__gt=0).exists():
        lines.append(_("It lets a trial call through now and then, and resumes when one succeeds."))
    else:
        lines.append(_("It has resumed since."))
    return Message(
        _("Service failing: %(service)s") % facts, "\n".join([*lines, f"{settings.REACH_PUBLIC_URL}/admin/"])
    )


def _inert(name: str) -> str:
    return _ACTIVE.sub(" ", name)
