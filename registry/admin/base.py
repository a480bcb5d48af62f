"""What every page shares: one tenant, permissions from roles, and changes made only by registry.actions."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast
from urllib.parse import urlencode

from django import forms
from django.contrib import messages
from django.contrib.admin.utils import unquote
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, reverse
from django.utils.translation import gettext as _
from unfold.admin import ModelAdmin

from registry.actions.base import Actor
from registry.admin.frame import framed
from registry.errors import Fault, Invalid, NotAllowed
from registry.models import Account

T = TypeVar("T")


def person_of(request: HttpRequest) -> Account:
    return cast(Account, request.user)


def actor_of(request: HttpRequest) -> Actor:
    return Actor.of(person_of(request))


def attempt(form: forms.BaseForm, action: Callable[[], T], field_of: Callable[[str], str] = str) -> T | None:
    """Runs the action if the form is valid. A refusal undoes it, and becomes errors of the form, to be shown again.

    A fault at `auth.token_url` lands on the field `auth_token_url`, or else on `auth`, or else above the form.
    `field_of` may rewrite a fault's key first.
    """
    if form.is_valid():
        with blaming(form, field_of), transaction.atomic():
            return action()
    return None


@contextmanager
def blaming(form: forms.BaseForm, field_of: Callable[[str], str] = str) -> Iterator[None]:
    """`attempt` without its transaction, for an action that asks a server before it begins its own."""
    try:
        yield
    except NotAllowed as refusal:
        form.add_error(None, str(refusal))
    except Invalid as error:
        for fault in error.faults:
            _blame(form, field_of(fault.key), fault)


def _blame(form: forms.BaseForm, key: str, fault: Fault) -> None:
    steps = key.split(".")
    nearest_first = ("_".join(steps[:length]) for length in range(len(steps), 0, -1))
    field = next((name for name in nearest_first if name in form.fields and not form[name].is_hidden), None)
    form.add_error(field, fault.message if field else str(fault))


class TenantAdmin(ModelAdmin):
    """Lists, autocompletes and object URLs all go through `visible`. By default the pages are for operators."""

    # Bulk actions would bypass registry.actions.
    actions = None
    list_per_page = 50
    # Names the object's rows in the change log, which stands in for Django's own history.
    change_kinds: tuple[str, ...] = ()
    # What an empty list says to do first.
    empty_hint: Any = ""

    def visible(self, person: Account) -> QuerySet[Any]:
        return self.model._default_manager.filter(tenant_id=person.tenant_id)

    def may_view(self, person: Account) -> bool:
        return person.operates

    def may_change(self, person: Account, obj: Any = None) -> bool:
        """With no object: whether the person may add one."""
        return person.operates

    def remove(self, actor: Actor, obj: Any) -> None:
        """The action that deletes. Without one, nothing can be deleted."""
        raise NotImplementedError

    def logged_name(self, obj: Any) -> str:
        """The name of its rows in the change log."""
        return str(obj)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        found = self.visible(person_of(request))
        return found if self.has_view_permission(request) else found.none()

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return request.user.is_authenticated and self.may_view(person_of(request))

    def has_module_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_view_permission(request) and self.may_change(person_of(request), obj)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self.has_change_permission(request)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return type(self).remove is not TenantAdmin.remove and self.has_change_permission(request, obj)

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        # Django would let a URL filter by any column, and so spell out a hidden one letter by letter.
        return False

    def found(self, request: HttpRequest, object_id: str) -> Any:
        """What belongs to another tenant does not exist."""
        if not self.has_view_permission(request):
            raise PermissionDenied
        if (obj := self.get_object(request, unquote(object_id))) is None:
            raise Http404
        return obj

    def url(self, page: str, *args: Any) -> str:
        return reverse(f"admin:{self.opts.app_label}_{self.opts.model_name}_{page}", args=args)

    def route(self, pattern: str, view: Callable[..., Any], page: str) -> URLPattern:
        """For `get_urls`. The view checks its own permissions, and runs outside any transaction."""
        name = f"{self.opts.app_label}_{self.opts.model_name}_{page}"
        return path(pattern, self.admin_site.admin_view(view), name=name)

    def page(self, request: HttpRequest, template: str, title: Any, **context: Any) -> TemplateResponse:
        return framed(request, template, title, **{"opts": self.opts} | context)

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        query = {"kind": ",".join(self.change_kinds), "name": self.logged_name(self.found(request, object_id))}
        return redirect(f"{reverse('admin:audit_changelog_changelist')}?{urlencode(query)}")

    def delete_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        obj = self.found(request, object_id)
        if not self.has_delete_permission(request, obj):
            raise PermissionDenied
        name, form = str(obj), forms.Form(request.POST if request.method == "POST" else None)
        attempt(form, lambda: self.remove(actor_of(request), obj))
        if form.is_valid():
            messages.success(request, _("“%s” was deleted.") % name)
            return redirect(self.url("changelist"))
        title = _("Delete “%s”?") % name
        return self.page(request, "admin/delete.html", title, form=form, original=obj, back=self.url("change", obj.pk))
