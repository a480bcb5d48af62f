import json
from typing import Any

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from gateway.envelope import Result
from registry import encryption
from registry.models import Account, Agent, Revision, Tenant, Tool


class Entry(models.Model):
    """The working state of a write or a held call. Its history is in the audit."""

    class Status(models.TextChoices):
        PENDING = "pending_approval", _("Waiting for approval")
        # Callers see this as `running`.
        APPROVED = "approved", _("Approved")
        RUNNING = "running", _("Running")
        OK = "ok", _("Succeeded")
        ERROR = "error", _("Failed")
        UNKNOWN = "unknown", _("Outcome unknown")
        REJECTED = "rejected", _("Rejected")
        EXPIRED = "expired", _("Expired")
        FORBIDDEN = "forbidden", _("No longer permitted")
        INVALID = "validation_error", _("No longer valid")
        RATE_LIMITED = "rate_limited", _("Not sent: too many calls")
        UNAVAILABLE = "unavailable", _("Not sent: service unavailable")
        TIMEOUT = "timeout", _("Timed out")

    OPEN = (Status.PENDING, Status.APPROVED, Status.RUNNING)

    id = models.CharField(primary_key=True, max_length=32)
    status = models.CharField(_("status"), max_length=20, choices=Status)
    tenant = models.ForeignKey(Tenant, models.CASCADE, db_index=False)
    # Exactly one of these asked: an agent, or a person who tried the tool in the admin.
    agent = models.ForeignKey(Agent, models.SET_NULL, null=True, db_index=False)
    person = models.ForeignKey(Account, models.SET_NULL, null=True, db_index=False)
    agent_name = models.CharField(_("agent"), max_length=64)
    user_id = models.CharField(_("end user"), max_length=200, blank=True)
    session_id = models.CharField(_("session"), max_length=200, blank=True)
    tool = models.ForeignKey(Tool, models.SET_NULL, null=True)
    revision = models.ForeignKey(Revision, models.SET_NULL, null=True)
    tool_name = models.CharField(_("tool"), max_length=64)
    service_id = models.BigIntegerField(null=True)
    is_write = models.BooleanField()

    # Keyed digests: of who asked with which idempotency key; of who asked for what; of how it would be sent.
    key_digest = models.CharField(max_length=64, null=True, unique=True)  # noqa: DJ001 (only nulls may repeat)
    call_digest = models.CharField(max_length=64)
    route_digest = models.CharField(max_length=64, blank=True)
    encrypted_request = models.TextField()
    encrypted_result = models.TextField(blank=True)
    encrypted_late_answer = models.TextField(blank=True)
    attempts = models.PositiveIntegerField(default=0)

    # "reviewer" or "user"; empty if it was never held.
    approver = models.CharField(max_length=10, blank=True)
    quorum = models.PositiveIntegerField(default=0)

    created_at = models.DateTimeField(_("asked at"), default=timezone.now)
    # When an open entry lapses: its approval expires, or its process is taken to have died.
    due_at = models.DateTimeField()
    started_at = models.DateTimeField(_("sent at"), null=True)
    ended_at = models.DateTimeField(_("ended at"), null=True)

    class Meta:
        db_table = "call_ledger"
        default_permissions = ()
        indexes = [
            models.Index(fields=["call_digest", "created_at"], name="ledger_repeats"),
            models.Index(fields=["status", "due_at"], name="ledger_due"),
            models.Index(fields=["tenant", "approver", "created_at"], name="ledger_held"),
            models.Index(fields=["agent", "user_id", "created_at"], name="ledger_own"),
            models.Index(fields=["ended_at"], name="ledger_ended"),
        ]

    def __str__(self) -> str:
        return f"{self.tool_name} {self.id}"

    @property
    def request(self) -> dict[str, Any]:
        """The exact arguments and the caller's context; see `gateway.ledger.entries`."""
        return dict(unpack(self.encrypted_request))

    @property
    def result(self) -> Result:
        stored: Result | None = unpack(self.encrypted_result)
        return stored or Result(status="running")

    @property
    def late_answer(self) -> Result | None:
        """What the service said after the call had become `unknown`."""
        stored: Result | None = unpack(self.encrypted_late_answer)
        return stored


class RepeatKey(models.Model):
    """The key of a call that was answered as a repeat. It goes on meaning that entry after `dedupe_seconds`."""

    key_digest = models.CharField(primary_key=True, max_length=64)
    entry = models.ForeignKey(Entry, models.CASCADE, related_name="repeat_keys")

    class Meta:
        db_table = "call_repeat_key"
        default_permissions = ()

    def __str__(self) -> str:
        return self.key_digest


class Decision(models.Model):
    class Kind(models.TextChoices):
        APPROVE = "approve", _("Approved")
        REJECT = "reject", _("Rejected")
        SUCCEEDED = "succeeded", _("Settled as succeeded")
        FAILED = "failed", _("Settled as failed")

    entry = models.ForeignKey(Entry, models.CASCADE, related_name="decisions")
    # Null for an end user's confirmation.
    person = models.ForeignKey(Account, models.SET_NULL, null=True)
    name = models.CharField(max_length=200)
    kind = models.CharField(max_length=10, choices=Kind)
    comment = models.TextField(blank=True)
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        db_table = "call_decision"
        default_permissions = ()
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["entry", "person", "kind"], name="one_vote_each")]

    def __str__(self) -> str:
        return f"{self.name}: {self.get_kind_display()}"


def pack(value: Any) -> str:
    return encryption.encrypt(json.dumps(value))


def unpack(stored: str) -> Any:
    return json.loads(encryption.decrypt(stored) or "null")
