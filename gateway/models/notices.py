import uuid

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from gateway.models.ledger import Entry
from registry.models import Agent, Channel


class Notice(models.Model):
    """The outbox. A row commits with the change that it reports, and is sent afterwards, at least once."""

    class Kind(models.TextChoices):
        HELD = "held", _("Approval needed")
        REMINDER = "reminder", _("Reminder")
        UNKNOWN = "unknown", _("Outcome unknown")
        BREAKER = "breaker", _("Service failing")
        TEST = "test", _("Test message")
        CALLBACK = "callback", _("Call ended")

    class State(models.TextChoices):
        WAITING = "waiting", _("Waiting")
        SENT = "sent", _("Sent")
        FAILED = "failed", _("Failed")
        NEEDLESS = "needless", _("No longer needed")

    # A receiver knows a repeat by this.
    message_id = models.UUIDField(default=uuid.uuid4)
    kind = models.CharField(max_length=10, choices=Kind)
    state = models.CharField(max_length=10, choices=State, default=State.WAITING)
    # It goes to exactly one of these.
    channel = models.ForeignKey(Channel, models.CASCADE, null=True)
    agent = models.ForeignKey(Agent, models.CASCADE, null=True)
    # A person's e-mail address, in place of the channel's own recipients.
    recipient = models.CharField(max_length=254, blank=True)
    entry = models.ForeignKey(Entry, models.SET_NULL, null=True)
    # The name of the tool or the service.
    subject = models.CharField(max_length=64, blank=True)
    encrypted_body = models.TextField(blank=True)

    created_at = models.DateTimeField(default=timezone.now)
    # When it is next tried; once it has ended, when it did.
    due_at = models.DateTimeField(default=timezone.now)
    attempts = models.PositiveIntegerField(default=0)
    error = models.TextField(blank=True)

    class Meta:
        db_table = "notice_outbox"
        default_permissions = ()
        indexes = [models.Index(fields=["state", "due_at"], name="notice_due")]

    def __str__(self) -> str:
        return f"{self.get_kind_display()} {self.subject}"


class Undelivered(Exception):
    """Operators read the message, so it holds no token, and of a reply only a chat vendor's reason."""
