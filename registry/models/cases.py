import json
from typing import Any

from django.db import models
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _

from registry.models.tenants import Tenant
from registry.models.tools import Tool


class EvalCase(models.Model):
    """A sentence, and the call that it should lead to."""

    tenant = models.ForeignKey(Tenant, models.CASCADE, verbose_name=_("tenant"))
    sentence = models.TextField(_("sentence"))
    # None: the sentence should lead to no call.
    tool = models.ForeignKey(Tool, models.CASCADE, null=True, related_name="cases", verbose_name=_("tool"))
    # `arguments` and `tags`, as JSON text, which keeps their order.
    details = models.TextField(default="{}")

    class Meta:
        verbose_name = _("eval case")
        verbose_name_plural = _("eval cases")
        default_permissions = ()
        ordering = ["pk"]

    def __str__(self) -> str:
        return Truncator(self.sentence).chars(60)

    @property
    def document(self) -> dict[str, Any]:
        return {"sentence": self.sentence, "tool": self.tool.name if self.tool else None, **json.loads(self.details)}
