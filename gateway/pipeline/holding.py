"""Holds a call until a person approves it."""

from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from audit import database
from gateway import recording, signals
from gateway.call import Call
from gateway.envelope import Result
from gateway.ledger import entries, repeats, routes
from gateway.models import Entry
from gateway.models.ledger import pack
from gateway.pipeline import lookups
from reach import provenance
from registry import expressions, wording

_WAITING = {
    "reviewer": "This call has not run: it waits for a reviewer's approval. Tell the user, and do not send it again.",
    "user": "This call has not run: it waits for the user to confirm it in the application. Do not send it again.",
}


def needs_approval(call: Call) -> bool:
    required = call.definition.confirmation_required
    return expressions.verdict(required, call.variables) is not False if isinstance(required, str) else required


def hold(call: Call) -> Result:
    approval, preview = call.definition.approval, lookups.preview(call)
    result = Result(status="pending_approval", error=_WAITING[approval.by])
    if approval.by == "reviewer":
        result["review_url"] = review_url(call.id)
    elif approval.preview:
        result["preview"] = preview
    if impact := wording.fill(approval.impact, call.model_arguments, missing="…"):
        result["impact"] = impact
    expiry = timezone.now() + timedelta(seconds=approval.expires_seconds)
    entry = entries.new_entry(call, Entry.Status.PENDING, expiry, preview=preview, provenance=_marks(call))
    entry.approver, entry.quorum = approval.by, approval.quorum
    entry.route_digest, entry.encrypted_result = routes.route_digest(call.tool), pack(result)
    _save(call, entry, result)
    call.recorded = True
    return result


def review_url(call_id: str) -> str:
    return f"{settings.REACH_PUBLIC_URL}/review/{call_id}/"


def _marks(call: Call) -> dict[str, provenance.Mark]:
    sources = call.asked.provenance
    return provenance.marks(call.model_arguments, sources, call.asked.intent) if sources else {}


@database.writes
def _save(call: Call, entry: Entry, result: Result) -> None:
    repeats.save_unless_repeated(call, entry)
    entries.note(entry, result, **recording.measures(call) | {"event": "held"})
    signals.call_held.send(Entry, entry=entry)
