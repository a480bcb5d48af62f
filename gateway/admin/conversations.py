from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db.models import Q, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.urls import URLPattern
from django.utils.translation import gettext_lazy as _

from audit.models import ConversationLog, ToolCallLog
from gateway.admin.logs import LogAdmin, LogFilter
from gateway.admin.paging import Search
from gateway.admin.traces import Trace, indented, traces
from gateway.admin.words import LOOKUPS
from registry import access
from registry.admin import fields
from registry.admin.base import person_of
from registry.models import Account

MAX_EVENTS = 200
MAX_CALLS = 80


class ConversationFilter(LogFilter):
    kind = fields.Choice(_("Kind"), choices=[("", _("Any kind")), *ConversationLog.Kind.choices])
    agent = fields.Text(_("Agent"))
    user_id = fields.Text(_("End user"))
    session_id = fields.Text(_("Session"))

    hint = _("Words said, session, end user, call id or request id")
    main = ("q", "kind")
    indexed = ("session_id",)
    scanned = ("kind", "agent", "user_id")

    def refine(self, rows: QuerySet[Any], condition: Q) -> Search:
        if text := self.cleaned_data["q"]:
            exact = Q(session_id=text) | Q(user_id=text) | Q(agent=text) | Q(call_id=text) | Q(request_id=text)
            condition &= exact | Q(content__icontains=text)
        return Search(rows, condition)


@dataclass(frozen=True)
class Moment:
    """Something said, a call, or a tool's result together with its call."""

    at: datetime
    event: ConversationLog | None
    call: Trace | None

    @property
    def content(self) -> str:
        return indented(self.event.content) if self.event else ""


def timeline(events: list[ConversationLog], calls: list[Trace]) -> list[Moment]:
    """A turn is often reported after its calls have run, so a call stands where an event names it, if one does."""
    unplaced = {call.first.call_id: call for call in calls}
    moments = [Moment(event.at, event, unplaced.pop(event.call_id, None)) for event in events]
    moments += [Moment(call.first.at, None, call) for call in unplaced.values()]
    return sorted(moments, key=lambda moment: moment.at)


@admin.register(ConversationLog)
class ConversationAdmin(LogAdmin):
    filter_form = ConversationFilter
    list_template = "admin/audit/conversations.html"
    empty_hint = _("Conversations appear when an agent reports its turns to /reach/conversations/SESSION/events.")

    def may_view(self, person: Account) -> bool:
        return access.reads_audit(person)

    def get_urls(self) -> list[URLPattern]:
        return [self.route("session/", self.session_view, "session"), *super().get_urls()]

    def row_page(self, request: HttpRequest, row: ConversationLog) -> HttpResponse:
        return self._timeline_page(request, row.agent, row.session_id, row)

    def session_view(self, request: HttpRequest) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        agent, session_id = (request.GET.get(key, "").replace("\0", "") for key in ("agent", "id"))
        return self._timeline_page(request, agent, session_id)

    def _timeline_page(
        self, request: HttpRequest, agent: str, session_id: str, around: ConversationLog | None = None
    ) -> HttpResponse:
        # Two agents may well choose the same session id.
        said = self.get_queryset(request).filter(session_id=session_id, agent=agent)
        events, cut = _stretch(said, around)
        of_agent = ToolCallLog.objects.filter(tenant=person_of(request).tenant.name, agent=agent)
        made = of_agent.filter(session_id=session_id).exclude(session_id="").exclude(via__in=LOOKUPS).order_by("-at")
        if cut:
            made = made.filter(at__range=(events[0].at, events[-1].at))
        call_ids = list(made.values_list("call_id", flat=True)[: MAX_CALLS + 1])
        calls, calls_cut = traces(of_agent, [*call_ids, *(event.call_id for event in events if event.call_id)])
        if not events and not calls:
            raise Http404
        return self.page(
            request,
            "admin/audit/timeline.html",
            _("Conversation %s") % session_id,
            moments=timeline(events, calls),
            cut=cut or calls_cut or len(call_ids) > MAX_CALLS,
            agent=agent,
            session_id=session_id,
            user_id=(events[0] if events else calls[0].first).user_id,
            tokens=[sum(getattr(event, f"{way}_tokens") or 0 for event in events) for way in ("input", "output")],
        )


def _stretch(said: QuerySet[ConversationLog], around: ConversationLog | None) -> tuple[list[ConversationLog], bool]:
    """The latest events, or those about the one that was opened; and whether the conversation has others."""
    newest_first = said.order_by("-at", "-pk")
    events = list(newest_first[: MAX_EVENTS + 1])
    if len(events) <= MAX_EVENTS:
        return events[::-1], False
    if around and around not in events:
        later = said.filter(at__gte=around.at, pk__gt=around.pk).order_by("at", "pk")[: MAX_EVENTS // 2]
        earlier = newest_first.filter(at__lte=around.at, pk__lte=around.pk)[: MAX_EVENTS // 2]
        return [*list(earlier)[::-1], *later], True
    return events[::-1], True
