from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db.models import Q, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.urls import URLPattern
from django.utils.translation import gettext_lazy as _

from audit.counting import OUTCOMES
from audit.models import ToolCallLog
from gateway.admin import words
from gateway.admin.logs import LogAdmin, LogFilter
from gateway.admin.paging import Search
from gateway.admin.traces import MAX_ROWS, Step, by_ids, traces
from registry import access
from registry.admin import fields
from registry.admin.base import person_of
from registry.models import Account

_STATUS_CHOICES = [
    ("", _("Any status")),
    ("failed", _("Any failure")),
    ("miscalled", _("Any wrong call")),
    *((status, name) for status, (name, tone) in words.STATUSES.items()),
]


class CallFilter(LogFilter):
    status = fields.Choice(_("Status"), choices=_STATUS_CHOICES)
    tool_name = fields.Text(_("Tool"))
    agent = fields.Text(_("Agent"))
    user_id = fields.Text(_("End user"))
    session_id = fields.Text(_("Session"))

    hint = _("Order number, call id, request id, end user, session or tool")
    main = ("q", "status")
    indexed = ("tool_name", "user_id", "session_id")
    scanned = ("agent",)

    def refine(self, rows: QuerySet[Any], condition: Q) -> Search:
        if status := self.cleaned_data["status"]:
            condition &= Q(status__in=OUTCOMES.get(status, [status]))
        if not (text := self.cleaned_data["q"]):
            return Search(rows, condition)
        if (found := by_ids(rows, Q(call_id=text) | Q(request_id=text))).exists():
            return Search(found, condition)
        exact = Q(user_id=text) | Q(session_id=text) | Q(agent=text) | Q(trace_id=text)
        return Search(rows, condition & (exact | Q(tool_name__icontains=text) | Q(arguments__icontains=text)))


@admin.register(ToolCallLog)
class CallAdmin(LogAdmin):
    filter_form = CallFilter
    list_template = "admin/audit/calls.html"
    empty_hint = _("Every call appears here, refused ones too. Give an agent a key and a tool, or try a tool yourself.")

    def readable(self, person: Account) -> Q:
        return access.readable_calls(person)

    def shown(self, person: Account, row: Any) -> Any:
        row.step = Step(row)
        return row

    def get_urls(self) -> list[URLPattern]:
        return [self.route("request/", self.request_view, "request"), *super().get_urls()]

    def row_page(self, request: HttpRequest, row: ToolCallLog) -> HttpResponse:
        return self._trace_page(request, _("Call %s") % row.call_id, [row.call_id])

    def request_view(self, request: HttpRequest) -> HttpResponse:
        """The id is in the query because callers choose it, slashes and all."""
        if not self.has_view_permission(request):
            raise PermissionDenied
        request_id = request.GET.get("id", "").replace("\0", "")
        rows = by_ids(self.get_queryset(request), Q(request_id=request_id)).order_by("pk")
        if not (call_ids := list(rows.values_list("call_id", flat=True)[: MAX_ROWS + 1])):
            raise Http404
        return self._trace_page(request, _("Request %s") % request_id, call_ids, request_id)

    def _trace_page(self, request: HttpRequest, title: str, call_ids: list[str], request_id: str = "") -> HttpResponse:
        calls, cut = traces(self.get_queryset(request), call_ids)
        context = {"calls": calls, "cut": cut, "request_id": request_id, "wanted": request_id or call_ids[0]}
        reads_conversations = access.reads_audit(person_of(request))
        context["keeps_cases"] = person_of(request).operates or person_of(request).is_owner
        return self.page(request, "admin/audit/trace.html", title, reads_conversations=reads_conversations, **context)
