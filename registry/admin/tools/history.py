"""A tool's revisions, what each changed, and the way back to one."""

from typing import Any

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern

from registry.actions import publishing
from registry.admin.base import actor_of
from registry.admin.tools.base import ToolPages, posted_number
from registry.admin.tools.differences import differences
from registry.definitions.files import write_document
from registry.models import Tool

REVISIONS_PER_PAGE = 10


class History(ToolPages):
    def get_urls(self) -> list[URLPattern]:
        return [self.button("rollback", self.roll_back), *super().get_urls()]

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        tool = self.found(request, object_id)
        revisions = tool.revisions.select_related("publication", "proposal").order_by("-number")
        page = Paginator(revisions, REVISIONS_PER_PAGE).get_page(request.GET.get("page"))
        live = tool.published and tool.published.document
        entries = [
            {
                "revision": revision,
                "changes": differences(earlier.document if earlier else {}, revision.document),
                "to_restore": differences(live, revision.document) if live else None,
                "file": write_document(revision.document),
            }
            for revision in page
            for earlier in [revisions.filter(number__lt=revision.number).first()]
        ]
        return self.tool_page(request, tool, "history", entries=entries, revisions=page)

    def roll_back(self, request: HttpRequest, tool: Tool) -> HttpResponse:
        revision = get_object_or_404(tool.revisions, number=posted_number(request, "revision"))
        seen = posted_number(request, "seen")
        if not self.act(request, lambda: publishing.roll_back(actor_of(request), revision, seen=seen)):
            return redirect(self.url("history", tool.pk))
        self.tell_published(request, revision.tool)
        return redirect(self.url("change" if revision.tool.is_waiting else "history", tool.pk))
