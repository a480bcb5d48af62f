"""The two commits around a send: the claim before it, and the outcome after."""

import logging
from concurrent.futures import Future
from functools import partial
from typing import Any

from django.utils import timezone

from audit import database
from gateway import recording
from gateway.call import Call
from gateway.envelope import Result, Stopped
from gateway.ledger import entries, repeats
from gateway.models import Entry
from gateway.models.ledger import pack
from gateway.results.judging import judge_answer
from gateway.results.shortening import shortened
from gateway.runners.base import Answered, Outcome

logger = logging.getLogger(__name__)

_RUNNING = Result(status="running")
EVIDENCE_CHARS = 4000


@database.writes
def claim(call: Call) -> Entry:
    """If this returns, the entry and its audit row are durable, and nobody else will send this call."""
    entry = entries.new_entry(call, Entry.Status.RUNNING, entries.running_until(call))
    entry.started_at = timezone.now()
    repeats.save_unless_repeated(call, entry)
    entries.note(entry, _RUNNING, event="claimed")
    return entry


def claim_approved(entry: Entry, call: Call) -> Entry:
    """Raises Stopped if another worker has it, or it was withdrawn."""
    times = {"started_at": timezone.now(), "due_at": entries.running_until(call)}
    if not entries.move(entry, [Entry.Status.APPROVED], Entry.Status.RUNNING, _RUNNING, {"event": "claimed"}, **times):
        raise Stopped(_RUNNING)
    return entry


def finish(call: Call, entry: Entry, result: Result, *, took_effect: bool) -> Result:
    """Records the outcome, and returns the one that stands. `took_effect` is false only if it surely did not."""
    fields: dict[str, Any] = {"attempts": call.attempts}
    if not took_effect and not entry.approver:
        fields["key_digest"] = None
        database.writes(entry.repeat_keys.all().delete)()
    elif entry.key_digest:
        # Under its key it would only be replayed.
        result = result | Result(status=result["status"], retryable=False)
    call.recorded = True
    if entries.move(entry, [Entry.Status.RUNNING], result["status"], result, recording.measures(call), **fields):
        if call.late_answer:
            call.late_answer.add_done_callback(partial(_keep_late_answer, call, entry))
        return result
    # This process stalled for so long that it was given up for dead.
    _keep_evidence(entry, result)
    database.reads(entry.refresh_from_db)()
    return entry.result


def _keep_late_answer(call: Call, entry: Entry, answer: Future[Outcome]) -> None:
    try:
        if isinstance(outcome := answer.result(), Answered):
            _keep_evidence(entry, judge_answer(call, outcome))
    except Exception:
        logger.exception("The late answer to call %s could not be kept", entry.id)


@database.writes
def _keep_evidence(entry: Entry, answer: Result) -> None:
    """For the person who settles the call. Its status does not change: the model has been told `unknown`."""
    evidence = answer | Result(status=answer["status"], data=shortened(answer.get("data"), 20, EVIDENCE_CHARS))
    Entry.objects.filter(pk=entry.pk).update(encrypted_late_answer=pack(evidence))
    entries.note(
        entry, evidence, status="unknown", event="late_answer", note=f"The late answer means: {answer['status']}."
    )
    entries.MOVED.ring_on_commit()
