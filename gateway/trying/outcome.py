"""What came of a try, for a person to read. Nothing here depends on the kind of target."""

import json
from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext_lazy as _

from gateway.approvals import running
from gateway.call import Call
from gateway.compiled import compiled
from gateway.envelope import Envelope, Refused
from gateway.ledger import entries
from gateway.models import Entry
from gateway.results.shortening import shortened
from reach import strict_json
from reach.formats.results import for_model

SHOWN_ITEMS = 50
SHOWN_CHARS = 20_000

_HEADINGS = {
    "ok": ("good", _("It worked")),
    "validation_error": ("bad", _("The arguments were refused")),
    "forbidden": ("bad", _("The tool's permissions refuse this call")),
    "rate_limited": ("warning", _("Too many calls")),
    "unavailable": ("bad", _("The service could not be reached")),
    "timeout": ("bad", _("The service did not answer in time")),
    "pending_approval": ("warning", _("Held for a reviewer. Nothing has been sent yet.")),
    "running": ("info", _("It is running")),
    "rejected": ("bad", _("A reviewer rejected it. Nothing was sent.")),
    "expired": ("bad", _("It expired. Nothing was sent.")),
    "duplicate": ("info", _("The same write has just succeeded")),
    "unknown": ("warning", _("It may or may not have happened. A reviewer has to check.")),
}


@dataclass(frozen=True)
class Outcome:
    envelope: Envelope
    request: str
    # The service's code and masked data, if this page saw them arrive.
    code: str | None = None
    reply: Any = None

    @property
    def heading(self) -> tuple[str, Any]:
        """A tone and a sentence."""
        return _HEADINGS.get(self.envelope["status"], ("bad", _("It failed")))

    @property
    def is_open(self) -> bool:
        return self.envelope["status"] in ("pending_approval", "running")

    @property
    def reply_text(self) -> str:
        return _indented(shortened(self.reply, SHOWN_ITEMS, SHOWN_CHARS))

    @property
    def is_reply_cut(self) -> bool:
        return bool(shortened(self.reply, SHOWN_ITEMS, SHOWN_CHARS) != self.reply)

    @property
    def reply_chars(self) -> int:
        return len(strict_json.dumps(self.reply))

    @property
    def model_text(self) -> str:
        return _indented(for_model(self.envelope))

    @property
    def model_chars(self) -> int:
        return len(strict_json.dumps(for_model(self.envelope)))


def of_call(call: Call, envelope: Envelope) -> Outcome:
    request = call.prepared.describe() if call.prepared else ""
    return Outcome(envelope, request, call.answer.code if call.answer else None, call.reply)


def of_entry(entry: Entry) -> Outcome:
    """A held try runs elsewhere, and the ledger keeps only what the model would see."""
    try:
        call = running.restored(entry)
        request = compiled(call.tool).runner.prepare(call.arguments).describe()
    except Refused:
        request = ""
    return Outcome(entries.envelope_of(entry, entry.request["audit"]["request_id"]), request)


def _indented(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)
