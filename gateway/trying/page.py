"""The page runs in no transaction: a write's claim has to be committed before the write is sent."""

import uuid
from typing import Any, cast

from django.contrib import admin, messages
from django.db import connection
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _

from gateway import pipeline
from gateway.call import Asked, Call
from gateway.ledger import reading
from gateway.models import Entry
from gateway.trial import trial_of
from gateway.trying import outcome, ticks
from gateway.trying.form import TryForm
from gateway.trying.outcome import Outcome
from registry import catalog, second_person
from registry.actions import publishing
from registry.admin.base import actor_of, person_of
from registry.admin.tools import ToolAdmin
from registry.admin.tools.base import posted_number
from registry.definitions.checks import checked_tool
from registry.models import Revision, Tool

HELD_TRIES_LISTED = 5


def try_tool(request: HttpRequest, object_id: str) -> HttpResponse:
    pages = cast(ToolAdmin, admin.site.get_model_admin(Tool))
    tool = pages.editable(request, object_id)
    catalog.latest()
    page = TryPage(pages, request, tool)
    if request.method == "POST":
        return page.posted()
    return page.held_try(request.GET["call"]) if "call" in request.GET else page.shown()


class TryPage:
    def __init__(self, pages: ToolAdmin, request: HttpRequest, tool: Tool) -> None:
        self.pages, self.request, self.tool = pages, request, tool
        self.choose(tool.published if tool.published and "live" in request.GET else tool.latest)

    def choose(self, revision: Revision, *, typed: bool = False) -> None:
        self.trial = trial_of(person_of(self.request), revision)
        self.form = TryForm(self.trial.definition, self.request.POST if typed else None)
        self.is_write = second_person.may_write(self.trial.definition)

    def posted(self) -> HttpResponse:
        post, number = self.request.POST, posted_number(self.request, "revision")
        current = {each.number: each for each in (self.tool.published, self.tool.draft) if each}
        if number not in current:
            messages.error(self.request, _("Nothing was done, because the tool changed after you opened this page."))
            return redirect("try_tool", self.tool.pk)
        self.choose(current[number], typed=True)
        if "_tick" in post:
            return self._save_ticks()
        if "_back" in post or not self.trial.definition.target or not self.form.is_valid():
            return self.shown()
        # The question carries the key, so a second click or a reload replays the write and does not repeat it.
        key = post.get("confirmed", "")[:32]
        return self._call(key, dry_run=bool(self.trial.obstacles) or (self.is_write and not key))

    def held_try(self, call_id: str) -> HttpResponse:
        if not (entry := reading.find(self._own_entries(), call_id)):
            raise Http404
        is_current = entry.revision_id in (self.tool.published_id, self.tool.draft_id)
        if is_current and entry.revision_id:
            self.choose(self.tool.revisions.get(pk=entry.revision_id))
        self.form.fill(entry.request["arguments"])
        came = outcome.of_entry(entry)
        is_whole = is_current and not self.trial.definition.response.select
        return self.shown(outcome=came, **self._ticks(came, came.envelope["data"] if is_whole else None))

    def shown(self, **context: Any) -> HttpResponse:
        held = self._own_entries().exclude(approver="").order_by("-created_at")[:HELD_TRIES_LISTED]
        context |= {"trial": self.trial, "form": self.form, "is_write": self.is_write, "held": held}
        response = self.pages.tool_page(self.request, self.tool, "try", **context)
        # A reply may hold half of a surrogate pair, which UTF-8 cannot.
        response.content = response.rendered_content.encode(errors="backslashreplace")
        return response

    def _call(self, key: str, *, dry_run: bool) -> HttpResponse:
        asked = Asked(self.tool.name, self.form.arguments, idempotency_key=key, dry_run=dry_run)
        call = Call(self.trial.caller(**self.form.end_user), asked)
        # On PostgreSQL this gives the connection back while the service is waited for.
        connection.close_if_unusable_or_obsolete()
        envelope = pipeline.run(call)
        came = outcome.of_call(call, envelope)
        if came.is_open:
            return redirect(f"{self.request.path}?call={call.id}")
        if dry_run and envelope["status"] == "ok":
            return self.shown(unsent=came, key=uuid.uuid4().hex)
        self.form.blame(envelope.get("details", []))
        return self.shown(outcome=came, **self._ticks(came, came.reply))

    def _ticks(self, came: Outcome, reply: Any) -> dict[str, Any]:
        """Only for the newest revision, which is the one that they would change."""
        if came.envelope["status"] != "ok" or self.trial.revision != self.tool.latest:
            return {}
        response = self.trial.revision.definition.response
        found = ticks.ticks_for(reply, response)
        return {
            "ticks": found,
            "own_selection": "" if ticks.is_ticked_selection(found, response.select) else response.select,
        }

    def _save_ticks(self) -> HttpResponse:
        """A read is then tried again, to show what the ticks did."""
        tried, actor = self.trial.revision, actor_of(self.request)

        def save() -> None:
            ticks.write_ticks(document := tried.document, self.request.POST)
            publishing.edit_tool(actor, self.tool, checked_tool(document), seen=tried.number, publish=False)

        if self.pages.act(self.request, save):
            self.pages.tell_drafted(self.request, self.tool)
            self.choose(self.tool.latest, typed=True)
        may_repeat = not (self.is_write or self.trial.obstacles or self.trial.definition.confirmation_required)
        return self._call("", dry_run=False) if may_repeat and self.form.is_valid() else self.shown()

    def _own_entries(self) -> QuerySet[Entry]:
        return Entry.objects.filter(tool=self.tool, person=person_of(self.request))
