"""Approving, rejecting, withdrawing and settling. Of decisions that race, one stands."""

from datetime import timedelta

from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from audit import database, masking
from gateway import background
from gateway.approvals import reviewers
from gateway.envelope import Result
from gateway.ledger import entries, lapses, routes
from gateway.limits import cache
from gateway.models import Decision, Entry
from registry import catalog
from registry.errors import NotAllowed
from registry.models import Account

MAX_COMMENT_CHARS = 2000
# An approval given in its last second must still have time to be picked up.
START_SECONDS = 60


class TooLate(Exception):
    """The call is no longer in the state that the decision is for."""


def decide(person: Account, entry: Entry, *, approve: bool, comment: str = "") -> None:
    """Raises NotAllowed or TooLate. `entry` is brought up to date."""
    _must_review(person, entry)
    if entry.approver == "user":
        raise NotAllowed(_("Only the end user can confirm this call."))
    _vote(entry, person, person.username, approve, comment)


def confirm(entry: Entry, *, approve: bool, comment: str = "") -> None:
    """The end user's answer, relayed by the host application."""
    if entry.approver != "user":
        raise NotAllowed(_("This call is not one that the end user confirms."))
    _vote(entry, None, f"user:{entry.user_id}", approve, comment)


def cancel(entry: Entry) -> None:
    if entry.status != Entry.Status.PENDING or not lapses.expire(entry, "The call was withdrawn.", "cancelled"):
        raise _moved_on(entry)


def settle(person: Account, entry: Entry, *, succeeded: bool, comment: str = "") -> None:
    _must_review(person, entry)
    comment = masking.storable(comment, MAX_COMMENT_CHARS)
    if succeeded:
        late = entry.late_answer
        result = Result(status="ok", data=late.get("data") if late and late["status"] == "ok" else None)
        result["message"] = f"A person checked, and the action did happen. {comment}".strip()
    else:
        result = Result(status="error", error=f"A person checked, and the action did not happen. {comment}".strip())
    kind = Decision.Kind.SUCCEEDED if succeeded else Decision.Kind.FAILED
    if not _settle(Decision(entry=entry, person=person, name=person.username, kind=kind, comment=comment), result):
        raise _moved_on(entry)
    cache.drop(entry.service_id)


def _must_review(person: Account, entry: Entry) -> None:
    if not database.reads(reviewers.reviewable(person).filter(pk=entry.pk).exists)():
        raise NotAllowed(_("You are not one of this tool's reviewers."))
    if reviewers.is_own_request(person, entry):
        raise NotAllowed(_("You asked for this call, so someone else must decide it."))


def _vote(entry: Entry, person: Account | None, name: str, approve: bool, comment: str) -> None:
    catalog.latest()
    lapses.lapse(entry)
    tool = routes.current_tool(entry)
    # A quorum that was raised since counts; one that was lowered does not.
    quorum = max(entry.quorum, tool.definition.approval.quorum if tool else 0)
    kind = Decision.Kind.APPROVE if approve else Decision.Kind.REJECT
    comment = masking.storable(comment, MAX_COMMENT_CHARS)
    if not _count(Decision(entry=entry, person=person, name=name[:200], kind=kind, comment=comment), quorum):
        raise _moved_on(entry)
    if entry.status == Entry.Status.APPROVED:
        background.wake("gateway.tasks.run_approved", entry.pk)


@database.writes
def _count(vote: Decision, quorum: int) -> bool:
    entry, pending = vote.entry, [Entry.Status.PENDING]
    # The update takes the row's lock, so votes are counted one after another.
    if not Entry.objects.filter(pk=entry.pk, status__in=pending, due_at__gt=timezone.now()).update(quorum=quorum):
        return False
    approvals = entry.decisions.filter(kind=Decision.Kind.APPROVE)
    if vote.kind == Decision.Kind.APPROVE and approvals.filter(person=vote.person).exists():
        raise TooLate(gettext_lazy("You have approved this call already. It waits for another reviewer."))
    vote.save()
    audit = {"actor": vote.name, "note": vote.comment, "event": "approved"}
    if vote.kind == Decision.Kind.REJECT:
        error = f"A person rejected this call, and nothing was sent. Do not ask again. {vote.comment}".strip()
        return entries.move(
            entry, pending, Entry.Status.REJECTED, Result(status="rejected", error=error), audit | {"event": "rejected"}
        )
    if approvals.count() < quorum:
        entries.note(entry, Result(status="pending_approval"), **audit)
        return True
    due_at = max(entry.due_at, timezone.now() + timedelta(seconds=START_SECONDS))
    return entries.move(entry, pending, Entry.Status.APPROVED, Result(status="running"), audit, due_at=due_at)


@database.writes
def _settle(decision: Decision, result: Result) -> bool:
    audit = {"actor": decision.name, "note": decision.comment, "event": "settled"}
    if settled := entries.move(decision.entry, [Entry.Status.UNKNOWN], result["status"], result, audit):
        decision.save()
    return settled


def _moved_on(entry: Entry) -> TooLate:
    database.reads(entry.refresh_from_db)()
    return TooLate(_("This call no longer waits for that. It is now: %s.") % entry.get_status_display())
