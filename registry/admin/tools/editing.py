"""The page on which a tool is added and changed, and the buttons that settle its draft."""

from typing import Any

from django.core.exceptions import PermissionDenied
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern
from django.utils.translation import gettext as _

from registry import access, readiness, second_person
from registry.actions import publishing
from registry.admin.base import actor_of, person_of
from registry.admin.tools.base import ToolPages, posted_number
from registry.admin.tools.differences import differences
from registry.admin.tools.editor import Editor
from registry.admin.tools.patching import MAX_ROWS, Document
from registry.admin.tools.sharing import agents_of
from registry.admin.tools.targets import kinds_for, services_for
from registry.definitions.checks import checked_tool
from registry.definitions.merging import merged
from registry.models import Account, Revision, Team, Tool

# Where each item of the checklist is met: a field of the editor, or another page.
_FIELDS = {
    "description": "id_description",
    "parameters": "parameters",
    "name": "id_name",
    "distinct": "id_description",
    "timeout": "id_timeout_ms",
    "masking": "id_mask",
    "limits": "id_per_minute",
    "permissions": "id_level",
    "fallback": "id_fallback_text",
    "approval": "id_confirmation",
}


class Editing(ToolPages):
    def get_urls(self) -> list[URLPattern]:
        buttons = {"publish": self.publish, "discard": self.discard, "approve": self.approve, "decline": self.decline}
        return [*(self.button(page, view) for page, view in buttons.items()), *super().get_urls()]

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: Any = None) -> HttpResponse:
        if not self.has_add_permission(request):
            raise PermissionDenied
        editor = self._editor(request, self._starting_point(request))

        def add(document: Document) -> Tool:
            return publishing.add_tool(actor_of(request), checked_tool(document), publish="_publish" in request.POST)

        return self._submit(request, editor, add) or self.page(
            request, "admin/tools/edit.html", _("Add a tool"), may_edit=True, **self._editor_context(request, editor)
        )

    def change_view(
        self, request: HttpRequest, object_id: str, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        posted = request.method == "POST"
        tool = self.editable(request, object_id) if posted else self.found(request, object_id)
        # The revision that the form was filled from, and the newest that its page has shown.
        opened, seen = (
            get_object_or_404(tool.revisions, number=posted_number(request, name)) if posted else tool.latest
            for name in ("opened", "seen")
        )
        editor = self._editor(request, opened.document)

        def edit(document: Document) -> Tool:
            definition = checked_tool(merged(opened.document, document, seen.document))
            options = {"seen": seen.number, "publish": "_publish" in request.POST}
            return publishing.edit_tool(actor_of(request), tool, definition, **options)  # type: ignore[arg-type]

        if saved := self._submit(request, editor, edit):
            return saved
        tool = self.found(request, object_id)
        meanwhile = differences(opened.document, tool.latest.document)
        context = self._editor_context(request, editor) | self._standing(person_of(request), tool)
        return self.tool_page(request, tool, "edit", opened=opened, meanwhile=meanwhile, **context)

    def publish(self, request: HttpRequest, tool: Tool) -> HttpResponse:
        seen = posted_number(request, "seen")
        if self.act(request, lambda: publishing.publish_draft(actor_of(request), tool, seen=seen)):
            self.tell_published(request, tool)
        return redirect(self.url("change", tool.pk))

    def discard(self, request: HttpRequest, tool: Tool) -> HttpResponse:
        seen, done = posted_number(request, "seen"), _("The draft was discarded. It stays in the history.")
        self.act(request, lambda: publishing.discard_draft(actor_of(request), tool, seen=seen), done)
        return redirect(self.url("change", tool.pk))

    def approve(self, request: HttpRequest, tool: Tool) -> HttpResponse:
        seen = posted_number(request, "seen")
        if self.act(request, lambda: publishing.approve_draft(actor_of(request), tool, seen=seen)):
            self.tell_published(request, tool)
        return redirect(self.url("change", tool.pk))

    def decline(self, request: HttpRequest, tool: Tool) -> HttpResponse:
        seen, comment = posted_number(request, "seen"), request.POST.get("comment", "").strip()
        done = _("Sent back. The draft stays as it is, unpublished.")
        self.act(request, lambda: publishing.decline_draft(actor_of(request), tool, comment, seen=seen), done)
        return redirect(self.url("change", tool.pk))

    def _starting_point(self, request: HttpRequest) -> Document:
        if (copied := request.GET.get("copy", "")[:18]).isdecimal():
            among = Revision.objects.filter(tool__in=access.visible_tools(person_of(request)))
            return {key: value for key, value in get_object_or_404(among, pk=copied).document.items() if key != "name"}
        offered = [kind.key for kind in kinds_for(person_of(request))]
        key = next((each for each in offered if each == request.GET.get("kind")), "endpoint")
        services = services_for(person_of(request), key)
        target = {"service": services[0].name} if len(services) == 1 else {}
        if key != "endpoint":
            return {key: target}
        return {key: target | {"method": "GET"}} if target else {}

    def _editor(self, request: HttpRequest, document: Document) -> Editor:
        data = request.POST if request.method == "POST" else None
        return Editor(document, data, actor_of(request))

    def _submit(self, request: HttpRequest, editor: Editor, action: Any) -> HttpResponse | None:
        """None while the form has to be shown."""
        if request.POST.get("_switch") == "read" and editor.target.read_label:
            editor.read_parameters()
        elif "_switch" in request.POST:
            editor.switch_view()
        elif request.method == "POST" and (tool := editor.attempt(action)):
            if "_try" in request.POST:
                return redirect("try_tool", tool.pk)
            if "_publish" in request.POST:
                self.tell_published(request, tool)
            else:
                self.tell_drafted(request, tool)
            return redirect(self.url("change", tool.pk))
        return None

    def _editor_context(self, request: HttpRequest, editor: Editor) -> dict[str, Any]:
        person = person_of(request)
        reads = Q(published__text__contains='"method":"GET"') | Q(published__text__contains='"read_only":true')
        reads |= Q(published__text__contains='"sql":{') & ~Q(published__text__contains='"read_only":false')
        return {
            "editor": editor,
            "kinds": [(kind.key, kind.kind) for kind in kinds_for(person)],
            "max_rows": MAX_ROWS,
            "lookup_tools": access.editable_tools(person).filter(reads).values_list("name", flat=True),
            "reviewer_groups": Team.objects.filter(tenant_id=person.tenant_id).values_list("name", flat=True),
        }

    def _standing(self, person: Account, tool: Tool) -> dict[str, Any]:
        checklist = readiness.checklist(tool)
        seconds = access.editors(tool).exclude(username__in=second_person.involved(tool)) if tool.is_waiting else []
        return {
            "to_do": [(item, _FIELDS.get(item.key)) for item in checklist if item.advice],
            "met": [item for item in checklist if not item.advice],
            "checklist": checklist,
            "callers": [agent for agent in agents_of(tool) if agent.has_access],
            "reasons": second_person.reasons(tool.draft) if tool.draft else [],
            "seconds": seconds,
            "may_judge": tool.is_waiting and second_person.may_be_second(person, tool),
            "unpublished": tool.draft
            and differences(tool.published.document if tool.published else {}, tool.draft.document),
        }
