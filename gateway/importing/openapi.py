"""Two steps: give a document, then tick its operations."""

import json
import secrets
import zlib
from collections import Counter
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.conf import settings
from django.contrib import messages
from django.core.cache import cache
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.translation import gettext, ngettext
from django.utils.translation import gettext_lazy as _

from gateway.importing.base import page, services_of
from gateway.importing.fetching import fetch_document
from registry.actions.imports import Item, Plan
from registry.admin.base import actor_of
from registry.admin.tools.differences import differences
from registry.definitions.files import read_document
from registry.errors import Invalid
from registry.importers.openapi.document import Description
from registry.models import Service

PREVIEW_SECONDS = 3600
MAX_DIFFERENCES_SHOWN = 40
MAX_REFUSALS_TOLD = 5


class SourceForm(forms.Form):
    service = forms.ChoiceField(label=_("Service"), help_text=_("Its address stands in for the document's servers."))
    file = forms.FileField(label=_("File"), required=False, widget=forms.FileInput({"accept": ".json,.yaml,.yml"}))
    url = forms.CharField(
        label=_("Or its address on the service"),
        required=False,
        max_length=2000,
        help_text=_("A path under the service's address, or a whole URL on the same host."),
        widget=forms.TextInput({"class": "is-code", "placeholder": "/openapi.json", "spellcheck": "false"}),
    )

    def __init__(self, services: list[str], *posted: Any) -> None:
        super().__init__(*posted)
        unchosen = [("", gettext("Choose a service"))] if services[1:] else []
        self.fields["service"].choices = [*unchosen, *((name, name) for name in services)]  # type: ignore[attr-defined]

    def clean(self) -> None:
        if not self.errors and bool(self.cleaned_data["file"]) == bool(self.cleaned_data["url"]):
            self.add_error("file", gettext("Give either a file or an address."))


def choose(request: HttpRequest) -> HttpResponse:
    services = services_of(request)
    form = SourceForm(list(services), *((request.POST, request.FILES) if request.method == "POST" else ()))
    if form.is_valid():
        file, service = form.cleaned_data["file"], services[form.cleaned_data["service"]]
        try:
            if file:
                given = read_document(file.read(settings.REACH_MAX_IMPORT_BYTES + 1))
            else:
                given = fetch_document(actor_of(request), service, form.cleaned_data["url"])
            Description(given)
            return redirect("preview_openapi", _keep(request, service, given))
        except Invalid as error:
            form.add_error("file" if file else "url", str(error).removeprefix("url: "))
    return _source_page(request, form, services)


def preview(request: HttpRequest, token: str) -> HttpResponse:
    services, kept = services_of(request), cache.get(_slot(request))
    if not kept or kept["token"] != token or kept["service"] not in services:
        messages.error(request, gettext("This preview is no longer there. Give the document again."))
        return _source_page(request, SourceForm(list(services)), services, status=404)
    try:
        plan = Plan(actor_of(request), services[kept["service"]], json.loads(zlib.decompress(kept["document"])))
    except Invalid as error:
        messages.error(request, str(error))
        return redirect("import_openapi")
    if request.method == "POST":
        ticked = set(request.POST.getlist("operation"))
        if chosen := [item for number, item in enumerate(plan.items) if str(number) in ticked]:
            return _import(request, plan, chosen)
        messages.error(request, gettext("Tick at least one operation."))
    title = (
        gettext("Import “%s”") % plan.description.title if plan.description.title else gettext("Import from OpenAPI")
    )
    return page(request, "preview", title, plan=plan, **_listing(plan))


def _source_page(
    request: HttpRequest, form: SourceForm, services: dict[str, Service], status: int = 200
) -> HttpResponse:
    response = page(request, "openapi", gettext("Import from OpenAPI"), form=form, services=services)
    response.status_code = status
    return response


def _import(request: HttpRequest, plan: Plan, chosen: list[Item]) -> HttpResponse:
    # So that a tool which already matches its operation is known as that operation's from now on.
    matched = [item for item in plan.items if item.state == "unchanged" and not item.link]
    for item in chosen + matched:
        plan.save(item, hold_writes="hold_writes" in request.POST)
    saved = [item.tool for item in chosen if item.state != "skipped" and item.tool]
    for item in [each for each in chosen if each.state == "skipped"][:MAX_REFUSALS_TOLD]:
        messages.error(request, f"{item.operation.key}: {item.reason}")
    if saved:
        told = ngettext(
            "%d draft was saved. Try it, then publish it.",
            "%d drafts were saved. Try them, then publish them singly or with “Publish drafts”.",
            len(saved),
        )
        messages.success(request, told % len(saved))
    if len(saved) == 1:
        return redirect("admin:registry_tool_change", saved[0].pk)
    return redirect(f"{reverse('admin:registry_tool_changelist')}?{urlencode({'service': plan.service.name})}")


def _listing(plan: Plan) -> dict[str, Any]:
    groups: dict[str, list[dict[str, Any]]] = {}
    # What an earlier import left out was probably left out on purpose.
    is_repeat = any(item.link for item in plan.items)
    for number, item in enumerate(plan.items):
        if item.state not in ("new", "changed") or not item.definition:
            continue
        row: dict[str, Any] = {"number": number, "item": item, "ticked": item.state == "changed" or not is_repeat}
        if item.tool:
            row["changes"] = differences(item.tool.latest.document, item.definition.dump())[:MAX_DIFFERENCES_SHOWN]
        groups.setdefault(item.operation.tag, []).append(row)
    rows = [row for group in groups.values() for row in group]
    return {
        "groups": list(groups.items()),
        "counts": dict(Counter(item.state for item in plan.items)),
        "has_new_writes": any(not row["item"].tool and not row["item"].definition.is_read for row in rows),
        "skipped": [item for item in plan.items if item.state == "skipped"],
        "unchanged": [item for item in plan.items if item.state == "unchanged"],
    }


def _keep(request: HttpRequest, service: Service, given: Any) -> str:
    """A person has one preview at a time, so uploads cannot pile up."""
    token, document = secrets.token_hex(8), zlib.compress(json.dumps(given).encode())
    cache.set(_slot(request), {"token": token, "service": service.name, "document": document}, PREVIEW_SECONDS)
    return token


def _slot(request: HttpRequest) -> str:
    return f"openapi-preview:{request.user.pk}"
