"""The add and change pages of whatever has a DefinitionForm."""

from typing import Any

from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _
from django.views.decorators.debug import sensitive_variables

from registry.admin.base import TenantAdmin, actor_of, attempt
from registry.admin.forms import DefinitionForm


class DefinitionAdmin(TenantAdmin):
    definition_form: type[DefinitionForm]
    edit_template = "admin/edit.html"
    search_fields = ["name"]

    def beside_form(self, request: HttpRequest, subject: Any) -> dict[str, Any]:
        """More context for `edit_template`."""
        return {}

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        """What an add page starts with. Django would let a link fill in any field."""
        return {}

    @sensitive_variables()
    def changeform_view(
        self, request: HttpRequest, object_id: str | None = None, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        subject = self.found(request, object_id) if object_id else None
        editable = self.has_change_permission(request, subject)
        if not editable and (request.method == "POST" or not subject):
            raise PermissionDenied
        posted = (request.POST, request.FILES) if request.method == "POST" else ()
        form = self.definition_form(actor_of(request), subject, *posted)
        if not subject and not form.is_bound:
            form.initial.update(self.get_changeform_initial_data(request))
        if saved := attempt(form, form.save):
            if saved == request.user:
                # A new password ends every session but this one.
                request.user = saved
                update_session_auth_hash(request, saved)
            messages.success(request, _("“%s” was saved.") % saved)
            return redirect(self.url("change", saved.pk))
        form.ask_again_for_secrets()
        for field in form.fields.values():
            field.disabled |= not editable
        return self.page(
            request,
            self.edit_template,
            str(subject or _("Add %s") % self.opts.verbose_name),
            form=form,
            original=subject,
            editable=editable,
            deletable=subject and self.has_delete_permission(request, subject),
            **(self.beside_form(request, subject) if subject else {}),
        )
