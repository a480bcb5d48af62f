import json
from functools import cached_property
from typing import Any

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from registry.definitions import ToolDefinition
from registry.models.accounts import Account
from registry.models.services import Service
from registry.models.tenants import Named, Tenant


class Tool(Named):
    enabled = models.BooleanField(_("enabled"), default=True)
    published = models.ForeignKey("Revision", models.SET_NULL, null=True, related_name="+", editable=False)
    draft = models.ForeignKey("Revision", models.SET_NULL, null=True, related_name="+", editable=False)
    # The number of the first revision of the draft. Whoever wrote one since cannot be its second person.
    drafted_from = models.PositiveIntegerField(default=0, editable=False)
    owner = models.ForeignKey(Account, models.SET_NULL, null=True, related_name="+", verbose_name=_("owner"))

    class Meta(Named.Meta):
        verbose_name = _("tool")
        verbose_name_plural = _("tools")
        permissions = [
            ("call_tool", "Can call the tool"),
            ("own_tool", "Can change the tool"),
            ("review_tool", "Can approve the tool's calls"),
        ]

    @property
    def latest(self) -> "Revision":
        revision = self.draft or self.published
        assert revision, "A tool is always saved with a revision."
        return revision

    @property
    def proposal(self) -> "Proposal | None":
        return getattr(self.draft, "proposal", None)

    @property
    def is_waiting(self) -> bool:
        """For a second person to publish its draft."""
        return self.proposal is not None and not self.proposal.declined_by

    def looked_up_by(self) -> list["Revision"]:
        """The published revisions of other tools whose checks or previews call this one."""
        others = Tool.objects.filter(tenant_id=self.tenant_id).exclude(pk=self.pk)
        mentions = Revision.objects.filter(pk__in=others.values("published"), text__contains=f'"tool":"{self.name}"')
        return [each for each in mentions if any(used.tool == self.name for used in each.definition.lookups.values())]


class Revision(models.Model):
    tool = models.ForeignKey(Tool, models.CASCADE, related_name="revisions")
    number = models.PositiveIntegerField(_("revision"))
    # JSON as text: PostgreSQL's jsonb would reorder the parameters.
    text = models.TextField()
    service = models.ForeignKey(Service, models.SET_NULL, null=True, related_name="revisions")
    author = models.CharField(_("author"), max_length=200)
    created_at = models.DateTimeField(_("created"), default=timezone.now)

    class Meta:
        verbose_name = _("revision")
        verbose_name_plural = _("revisions")
        constraints = [models.UniqueConstraint(fields=["tool", "number"], name="unique_revision_number")]

    def __str__(self) -> str:
        return f"{self.tool} #{self.number}"

    def save(self, *args: Any, **kwargs: Any) -> None:
        if not self._state.adding:
            raise TypeError("A revision never changes. Save a new one.")
        super().save(*args, **kwargs)

    @property
    def document(self) -> dict[str, Any]:
        return dict(json.loads(self.text))

    @cached_property
    def definition(self) -> ToolDefinition:
        return ToolDefinition.model_validate(self.document)


class Proposal(models.Model):
    """A request that a second person publish one revision. An edit makes another revision, which leaves it behind."""

    revision = models.OneToOneField(Revision, models.CASCADE)
    asked_by = models.CharField(max_length=200)
    asked_at = models.DateTimeField(default=timezone.now)
    declined_by = models.CharField(max_length=200, blank=True)
    comment = models.TextField(blank=True)

    def __str__(self) -> str:
        return str(self.revision)


class Publication(models.Model):
    """A revision going live. It outlives its tool, so that deleting a tool does not make its guards forgotten."""

    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="+")
    name = models.CharField(max_length=64)
    revision = models.OneToOneField(Revision, models.SET_NULL, null=True)
    text = models.TextField()
    service = models.ForeignKey(Service, models.SET_NULL, null=True, related_name="+")
    # Such as "POST /v1/orders/{}/refunds".
    route = models.TextField(blank=True)
    by = models.CharField(max_length=200)
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["tenant", "name"], name="publication_name")]

    def __str__(self) -> str:
        return self.name

    @cached_property
    def definition(self) -> ToolDefinition:
        return ToolDefinition.model_validate(json.loads(self.text))
