"""A tool as a file: exported from its page in one environment, applied in another."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern
from django.utils.http import content_disposition_header
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from registry.actions.tool_files import draft_from_file, tool_file
from registry.admin.base import actor_of, blaming, person_of
from registry.admin.tools.base import ToolPages
from registry.definitions.files import read_document, write_document
from registry.models import Tool


class FileForm(forms.Form):
    file = forms.FileField(label=_("File"), widget=forms.FileInput({"accept": ".yaml,.yml,.json"}))
    replace_drafts = forms.BooleanField(label=_("Replace drafts that these tools have here"), required=False)


class Transfer(ToolPages):
    def get_urls(self) -> list[URLPattern]:
        return [
            self.route("apply/", self.apply_view, "apply"),
            self.route("<int:object_id>/export/", self.export_view, "export"),
            *super().get_urls(),
        ]

    def export_view(self, request: HttpRequest, object_id: str) -> HttpResponse:
        tool = self.found(request, object_id)
        headers: Any = {"Content-Disposition": content_disposition_header(True, f"{tool.name}.yaml")}
        text = write_document(tool_file(person_of(request), tool))
        return HttpResponse(text, "application/yaml; charset=utf-8", headers=headers)

    def apply_view(self, request: HttpRequest) -> HttpResponse:
        if not self.has_add_permission(request):
            raise PermissionDenied
        form = FileForm(request.POST, request.FILES) if request.method == "POST" else FileForm()
        tools: list[Tool] = []
        if form.is_valid():
            with blaming(form):
                given = read_document(form.cleaned_data["file"].read(settings.REACH_MAX_IMPORT_BYTES + 1))
                tools = draft_from_file(actor_of(request), given, replace_drafts=form.cleaned_data["replace_drafts"])
        if not tools:
            return self.page(request, "admin/tools/apply.html", gettext("Apply a file"), form=form)
        drafts = [tool for tool in tools if tool.draft]
        if not drafts:
            messages.success(request, gettext("Everything in the file is live here already."))
            return redirect(self.url("changelist"))
        names = ", ".join(tool.name for tool in drafts[:10]) + ("…" if drafts[10:] else "")
        messages.success(request, gettext("Saved as drafts, to be checked and published: %s") % names)
        return redirect(self.url("changelist") if drafts[1:] else self.url("change", drafts[0].pk))
