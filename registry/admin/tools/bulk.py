"""Several drafts published at once: each by itself, and under the same rules as from its own page."""

import re
from dataclasses import dataclass

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern
from django.utils.translation import gettext as _

from registry import access, second_person
from registry.actions import publishing
from registry.actions.base import Actor
from registry.admin.base import actor_of, attempt, person_of
from registry.admin.tools.base import ToolPages
from registry.admin.tools.differences import differences
from registry.definitions import checks
from registry.models import Account, Tool

MAX_AT_ONCE = 300


@dataclass(frozen=True)
class Outcome:
    tool: Tool
    is_refused: bool
    remarks: list[str]


def publishable(person: Account, service: str = "") -> QuerySet[Tool]:
    """A draft that waits or was sent back is settled on its own page."""
    drafts = access.editable_tools(person).filter(draft__isnull=False, draft__proposal=None)
    return drafts.filter(draft__service__name=service) if service else drafts


class Bulk(ToolPages):
    def get_urls(self) -> list[URLPattern]:
        return [self.route("drafts/", self.drafts_view, "drafts"), *super().get_urls()]

    def drafts_view(self, request: HttpRequest) -> HttpResponse:
        if not self.has_add_permission(request):
            raise PermissionDenied
        person, title = person_of(request), _("Publish drafts")
        if request.method == "POST":
            if outcomes := _publish_ticked(actor_of(request), request.POST.getlist("draft")):
                return self.page(request, "admin/tools/published.html", title, outcomes=outcomes)
            messages.error(request, _("Tick at least one draft."))
        among = publishable(person, request.GET.get("service", "").replace("\0", "")).order_by("name")
        rows = [
            {
                "tool": tool,
                # Only what this person brought in starts ticked: anything else may be someone's unfinished work.
                "ticked": not tool.published and tool.latest.author == person.username,
                "changes": tool.published and differences(tool.published.document, tool.latest.document),
                "is_undescribed": bool(checks.warnings(tool.latest.definition)),
            }
            for tool in among.select_related("published", "draft")[:MAX_AT_ONCE]
        ]
        return self.page(request, "admin/tools/drafts.html", title, rows=rows, left_out=among.count() - len(rows))


def _publish_ticked(actor: Actor, ticked: list[str]) -> list[Outcome]:
    """Each tick is a tool's id and the number of the revision that was shown."""
    assert actor.person, "Only a person opens a page."
    pairs = (each.split(":") for each in ticked[:MAX_AT_ONCE] if re.fullmatch(r"[0-9]{1,9}:[0-9]{1,9}", each))
    seen = {int(tool): int(number) for tool, number in pairs}
    tools = list(access.editable_tools(actor.person).filter(pk__in=seen).select_related("published", "draft"))
    # A check or a preview can name only a tool that is published.
    tools.sort(key=lambda tool: (bool(tool.latest.definition.lookups), tool.name))
    outcomes = [_publish(actor, tool, seen[tool.pk]) for tool in tools]
    return sorted(outcomes, key=lambda each: (not each.is_refused, not each.tool.is_waiting, each.tool.name))


def _publish(actor: Actor, tool: Tool, seen: int) -> Outcome:
    form = forms.Form({})
    if not attempt(form, lambda: publishing.publish_draft(actor, tool, seen=seen)):
        return Outcome(tool, True, list(map(str, form.non_field_errors())))
    return Outcome(tool, False, second_person.reasons(tool.latest))
