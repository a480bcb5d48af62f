"""The three lists, and their filters."""

from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any

from django import forms
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from audit.masking import HIDDEN
from gateway.approvals import reviewers
from gateway.models import Decision, Entry
from gateway.review import exact
from registry.encryption import Undecryptable
from registry.models import Account

SOON = timedelta(minutes=5)
_SETTLED = (Decision.Kind.SUCCEEDED, Decision.Kind.FAILED)
_NOT_HISTORY = (Entry.Status.PENDING, Entry.Status.UNKNOWN)


def readable(person: Account) -> QuerySet[Entry]:
    """A write that never needed a person is none of a reviewer's business."""
    settled = Decision.objects.filter(kind__in=_SETTLED).values("entry")
    return reviewers.reviewable(person).filter(
        Q(approver="reviewer") | Q(status=Entry.Status.UNKNOWN) | Q(pk__in=settled)
    )


def inbox(person: Account) -> QuerySet[Entry]:
    waiting = Q(status=Entry.Status.PENDING, approver="reviewer", due_at__gt=timezone.now())
    return reviewers.reviewable(person).filter(waiting).order_by("due_at", "pk")


def unknown(person: Account) -> QuerySet[Entry]:
    return reviewers.reviewable(person).filter(status=Entry.Status.UNKNOWN).order_by("created_at", "pk")


def history(person: Account) -> QuerySet[Entry]:
    return readable(person).exclude(status__in=_NOT_HISTORY).order_by("-created_at", "pk")


QUEUES = {"inbox": inbox, "unknown": unknown, "history": history}


class Filters(forms.Form):
    q = forms.CharField(label=_("End user, session or call id"), required=False, max_length=200)
    tool = forms.CharField(label=_("Tool"), required=False, widget=forms.Select)
    agent = forms.CharField(label=_("Agent"), required=False, widget=forms.Select)
    status = forms.ChoiceField(
        label=_("Outcome"),
        required=False,
        choices=[("", _("Any outcome")), *(each for each in Entry.Status.choices if each[0] not in _NOT_HISTORY)],
    )
    mine = forms.BooleanField(label=_("Decided by me"), required=False)

    def offer(self, among: QuerySet[Entry]) -> None:
        for field, anything in (("tool", _("All tools")), ("agent", _("All agents"))):
            # A choice stays on offer after its last call has left the list.
            names = {*among.order_by().values_list(f"{field}_name", flat=True).distinct(), self.data.get(field, "")}
            self.fields[field].widget.choices = [("", anything), *((name, name) for name in sorted(names) if name)]

    def narrow(self, among: QuerySet[Entry], person: Account) -> QuerySet[Entry]:
        if not self.is_valid():
            return among.none()
        given = self.cleaned_data
        columns = {"tool_name": given["tool"], "agent_name": given["agent"], "status": given["status"]}
        among = among.filter(**{column: wanted for column, wanted in columns.items() if wanted})
        if words := given["q"]:
            among = among.filter(Q(user_id__icontains=words) | Q(session_id=words) | Q(id__startswith=words.lower()))
        return among.filter(pk__in=Decision.objects.filter(person=person).values("entry")) if given["mine"] else among


@dataclass
class Row:
    """What one person is shown of a call, in a list and at the top of its page."""

    entry: Entry
    person: Account

    @cached_property
    def decisions(self) -> list[Decision]:
        return list(self.entry.decisions.all())

    @property
    def approvals(self) -> list[Decision]:
        return [each for each in self.decisions if each.kind == Decision.Kind.APPROVE]

    @property
    def approved_by_me(self) -> bool:
        return any(each.person_id == self.person.pk for each in self.approvals)

    @property
    def is_own(self) -> bool:
        return reviewers.is_own_request(self.person, self.entry)

    @property
    def is_pending(self) -> bool:
        return self.entry.status == Entry.Status.PENDING

    @property
    def is_unknown(self) -> bool:
        return self.entry.status == Entry.Status.UNKNOWN

    @property
    def expires_soon(self) -> bool:
        return self.is_pending and self.entry.due_at - timezone.now() < SOON

    @property
    def version(self) -> str:
        """Changes when the page has something new to show."""
        entry = self.entry
        facts = entry.pk, entry.status, entry.quorum, len(self.decisions), self.expires_soon
        return "-".join(map(str, (*facts, bool(entry.encrypted_late_answer))))

    @cached_property
    def impact(self) -> str:
        if not self.entry.revision or not (definition := self.entry.revision.definition).approval.impact:
            return ""
        try:
            arguments = self.entry.request["arguments"]
        except Undecryptable:  # one such call must not take the whole list down
            return ""
        return exact.sentence(definition.approval.impact, _without(arguments, definition.sensitive))


def _without(value: Any, sensitive: list[str], path: str = "") -> Any:
    if isinstance(value, list):
        return [_without(item, sensitive, path) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        name: HIDDEN if name in sensitive or path + name in sensitive else _without(item, sensitive, f"{path}{name}.")
        for name, item in value.items()
    }
