"""Fills the outbox, inside the transaction of the change that is reported."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta
from typing import Any

from django.db.models import Q
from django.dispatch import receiver
from django.utils import timezone

from audit import database
from gateway import signals
from gateway.approvals import reviewers
from gateway.models import Entry, Notice
from gateway.notices import callbacks
from registry import encryption, grants
from registry.models import Account, Channel, Service

# An outage makes many writes unknown at once, and chat services ban a bot that floods them.
QUIET = timedelta(minutes=5)
SHORTEST_REMINDED = timedelta(minutes=2)
EARLIEST_REMINDER = timedelta(hours=1)

# A channel, and a person's e-mail address or nothing.
Address = tuple[Channel, str]


@receiver(signals.call_held)
def _held(entry: Entry, **signal: Any) -> None:
    if entry.approver != "reviewer" or not (channels := _channels(entry.tenant_id)):
        return
    people = reviewers.reviewers_of(entry)
    # Where any reviewer may decide, so may every group that has one.
    groups = reviewers.reviewing_groups(entry) or Account.objects.filter(
        pk__in=[each.pk for each in people]
    ).values_list("groups", flat=True)
    times = {Notice.Kind.HELD: timezone.now()}
    if (lifetime := entry.due_at - entry.created_at) > SHORTEST_REMINDED:
        times[Notice.Kind.REMINDER] = entry.due_at - min(lifetime / 4, EARLIEST_REMINDER)
    Notice.objects.bulk_create(
        Notice(kind=kind, channel=channel, recipient=recipient, entry=entry, subject=entry.tool_name, due_at=due_at)
        for channel, recipient in _addresses(channels, groups, people)
        for kind, due_at in times.items()
    )


@receiver(signals.call_ended)
def _ended(entry: Entry, event: str, **signal: Any) -> None:
    is_unknown = entry.status == Entry.Status.UNKNOWN
    # Any other write ended while its agent waited, and the reply told it.
    if entry.agent_id and (entry.approver or is_unknown or event == "settled"):
        callbacks.queue(entry)
    if is_unknown:
        owned = {"own_tool": entry.tool_id, "own_service": entry.service_id}
        _tell_owners(entry.tenant_id, owned, Notice.Kind.UNKNOWN, entry.tool_name)


@receiver(signals.breaker_opened)
def _breaker_opened(service_id: int, **signal: Any) -> None:
    if service := Service.objects.filter(pk=service_id).first():
        _tell_owners(service.tenant_id, {"own_service": service_id}, Notice.Kind.BREAKER, service.name)


def _tell_owners(tenant_id: int, owned: dict[str, int | None], kind: Notice.Kind, subject: str) -> None:
    if not (channels := _channels(tenant_id)):
        return
    accounts: set[int] = set()
    groups: set[int] = set()
    for permission, owned_id in owned.items():
        direct, shared = (rows.filter(content_object=owned_id) for rows in grants.rows(permission))
        accounts.update(direct.values_list("user", flat=True))
        groups.update(shared.values_list("group", flat=True))
    people = Account.objects.filter(Q(pk__in=accounts) | Q(groups__in=groups), tenant_id=tenant_id, is_active=True)
    database.lock(f"notice {tenant_id} {kind} {subject}")
    now = timezone.now()
    for channel, recipient in _addresses(channels, groups, people):
        same = {"kind": kind, "channel": channel, "recipient": recipient, "subject": subject}
        last = Notice.objects.filter(**same).exclude(state=Notice.State.NEEDLESS).order_by("pk").last()
        # A message is worded when it is sent, so one that has not been tried yet will cover this too.
        if not last or last.attempts:
            Notice.objects.create(**same, due_at=max(now, last.due_at + QUIET) if last else now)


def _channels(tenant_id: int) -> list[Channel]:
    return list(Channel.objects.filter(tenant_id=tenant_id).select_related("team").order_by("pk"))


def _addresses(channels: list[Channel], groups: Iterable[int], people: Iterable[Account]) -> list[Address]:
    concerned = set(groups)
    addresses = [(each, "") for each in channels if not each.team or each.team.group_id in concerned]
    if mailer := next((each for each in channels if not each.team and _is_email(each)), None):
        addresses += [(mailer, email) for email in sorted({person.email for person in people if person.email})]
    return addresses


def _is_email(channel: Channel) -> bool:
    with suppress(encryption.Undecryptable):
        return encryption.decrypt(channel.encrypted_url).lower().startswith("mailto")
    return False
