import json
from functools import cached_property
from typing import Any

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from registry.definitions import ToolDefinition
from registry.models.services import Service
from registry.models.tenants import Named


class Tool(Named):
    enabled = models.BooleanField(_("enabled"), default=True)
    published = models.ForeignKey("Revision", models.SET_NULL, null=True, related_name="+", editable=False)
    draft = models.ForeignKey("Revision", models.SET_NULL, null=True, related_name="+", editable=False)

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
