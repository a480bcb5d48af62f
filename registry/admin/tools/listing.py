"""The list of tools, and the switch that it shares with each tool's pages."""

from typing import Any

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.urls import URLPattern
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from registry import access
from registry.actions.tools import set_enabled
from registry.admin.base import actor_of, person_of
from registry.admin.tools.base import ToolPages
from registry.admin.tools.bulk import publishable
from registry.models import Tool

WAITING = Q(draft__proposal__declined_by="")
_STATES = {
    "live": (_("Live"), Q(published__isnull=False, enabled=True)),
    "off": (_("Switched off"), Q(published__isnull=False, enabled=False)),
    "draft": (_("Never published"), Q(published=None)),
    "edited": (_("Unpublished changes"), Q(published__isnull=False, draft__isnull=False)),
    "waiting": (_("Waiting for a second person"), WAITING),
}


class StateFilter(admin.SimpleListFilter):
    title, parameter_name = _("state"), "state"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [(state, label) for state, (label, _tools) in _STATES.items()]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Tool]) -> QuerySet[Tool]:
        state = _STATES.get(self.value() or "")
        return queryset.filter(state[1]) if state else queryset


class NameFilter(admin.SimpleListFilter):
    """Offers only the names that occur among the tools that the person sees."""

    columns: tuple[str, ...] = ()

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        rows = model_admin.get_queryset(request).order_by().values_list(*self.columns).distinct()
        return [(name, name) for name in sorted({name for row in rows for name in row if name})]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Tool]) -> QuerySet[Tool]:
        if self.value() and self.value() not in dict(self.lookup_choices):
            return queryset.none()
        matches = Q(*((column, self.value()) for column in self.columns), _connector=Q.OR)
        return queryset.filter(matches) if self.value() else queryset


class ServiceFilter(NameFilter):
    title, parameter_name, columns = _("service"), "service", ("published__service__name", "draft__service__name")


class OwnerFilter(NameFilter):
    title, parameter_name, columns = _("owner"), "owned_by", ("owner__username",)


class Listing(ToolPages):
    change_list_template = "admin/tools/list.html"
    list_filter = (StateFilter, ServiceFilter, OwnerFilter)
    list_display_links = None
    # It stands among the other ways in, above the list.
    show_add_link = False
    search_fields = ("name", "published__text", "draft__text")
    search_help_text = _("Search names, descriptions and paths")
    empty_hint = _("A tool is one API request that agents may make. Add your first: it takes about two minutes.")

    def get_urls(self) -> list[URLPattern]:
        return [self.button("switch", self.switch), *super().get_urls()]

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        return lookup in [each.parameter_name for each in self.list_filter]

    def get_list_display(self, request: HttpRequest) -> list[Any]:
        editable = set(access.editable_tools(person_of(request)).values_list("pk", flat=True))

        def column(name: str, label: Any, ordering: str | None = None) -> Any:
            def cell(tool: Tool) -> str:
                context = {"tool": tool, "may_edit": tool.pk in editable}
                return render_to_string(f"admin/tools/cells/{name}.html", context)

            cell.__name__ = name
            return admin.display(cell, description=label, ordering=ordering)

        return [
            column("name", _("Tool"), "name"),
            column("target", _("Request")),
            column("state", _("State")),
            column("owner", _("Owner"), "owner__username"),
            column("switch", _("On"), "enabled"),
        ]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        service = request.GET.get("service", "").replace("\0", "")
        context = {
            "waiting": self.get_queryset(request).filter(WAITING).count(),
            "drafts": publishable(person_of(request), service).count(),
            "service": service,
        }
        response: HttpResponse = super().changelist_view(request, context | (extra_context or {}))
        return response

    def switch(self, request: HttpRequest, tool: Tool) -> HttpResponse:
        enabled = request.POST.get("enabled") == "on"
        done = gettext("“%s” is switched on.") if enabled else gettext("“%s” is switched off. No agent can call it.")
        self.act(request, lambda: set_enabled(actor_of(request), tool, enabled), done % tool.name)
        back = request.headers.get("Referer", "")
        return redirect(back if url_has_allowed_host_and_scheme(back, request.get_host()) else self.url("changelist"))
