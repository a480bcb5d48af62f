"""Eval cases. They are here, not among the registry's pages, because a case's page shows what search finds."""

import json
from contextlib import suppress
from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import Http404, HttpRequest
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from audit.models import ToolCallLog
from gateway import discovery
from gateway.evals import argument_lines, callers
from registry import access
from registry.actions import cases
from registry.actions.base import Actor
from registry.admin import fields
from registry.admin.base import person_of
from registry.admin.editing import DefinitionAdmin
from registry.admin.forms import DefinitionForm, Document, Section
from registry.definitions.cases import Case
from registry.models import Account, EvalCase, Tool

NO_TOOL = _("No tool")
FOUND_SHOWN = 3


class CaseForm(DefinitionForm):
    sentence = fields.Text(_("Sentence"), example=_("Where is order DD2024001?"), required=True)
    tags = fields.Names(_("Tags"), _("A run is also counted by tag."), free=True)
    tool = fields.Choice(_("Tool"))
    arguments = fields.Lines(
        _("Arguments"),
        _("One a line. Only these are compared, so leave out free text. The value null means that it must be absent."),
        "order_id = DD2024001",
    )

    model = EvalCase
    sections = (
        Section(_("The user says"), _("One message, as a real user would write it."), ("sentence", "tags")),
        Section(_("The agent should call"), _("Nothing is run: only the choice is checked."), ("tool", "arguments")),
    )

    def describe(self, subject: EvalCase) -> Document:
        document = subject.document
        return document | {"arguments": _lines(subject.tool, document.get("arguments", {}))}

    def prepare(self) -> None:
        assert self.actor.person
        names = dict.fromkeys([*access.editable_tools(self.actor.person).values_list("name", flat=True)])
        names |= dict.fromkeys(filter(None, [self.stored.get("tool")]))
        nothing = NO_TOOL if self.actor.operates or self.subject else ""
        self.fields["tool"].choices = [("", nothing), *zip(names, names, strict=True)]  # type: ignore[attr-defined]
        self.offer("tags")

    def store(self, document: Document) -> EvalCase:
        tool = Tool.objects.filter(tenant=self.actor.tenant, name=document.get("tool", "")).first()
        arguments = argument_lines.read(document.get("arguments", []), tool.latest.definition if tool else None)
        return cases.save_case(
            self.actor, Case.parse({"tool": None} | document | {"arguments": arguments}), self.subject
        )


@admin.register(EvalCase)
class CaseAdmin(DefinitionAdmin):
    definition_form = CaseForm
    edit_template = "admin/case.html"
    change_kinds = ("case",)
    list_display = ["said", "expected_tool", "expected_arguments", "tagged"]
    list_select_related = ["tool"]
    search_fields = ["sentence", "tool__name", "details"]
    empty_hint = _("Add a sentence and the call that it should lead to, or save one from the page of a logged call.")

    def visible(self, person: Account) -> QuerySet[EvalCase]:
        return access.visible_cases(person)

    def may_view(self, person: Account) -> bool:
        return person.operates or person.is_owner or person.is_auditor

    def may_change(self, person: Account, obj: Any = None) -> bool:
        return access.editable_cases(person).filter(pk=obj.pk).exists() if obj else person.operates or person.is_owner

    def remove(self, actor: Actor, obj: EvalCase) -> None:
        cases.delete_case(actor, obj)

    def logged_name(self, obj: EvalCase) -> str:
        return f"#{obj.pk}"

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        if "call" not in request.GET:
            return {"tool": request.GET.get("tool")}
        person, row_id = person_of(request), request.GET["call"]
        readable = ToolCallLog.objects.filter(access.readable_calls(person), tenant=person.tenant.name)
        if not (row_id.isdecimal() and len(row_id) < 19 and (row := readable.filter(pk=row_id).first())):
            raise Http404
        if not (tool := access.editable_tools(person).filter(name=row.tool_name).first()):
            return {"sentence": " ".join(row.intent.split())}
        return {
            "sentence": " ".join(row.intent.split()),
            "tool": tool.name,
            "arguments": _lines(tool, _logged(row, tool)),
        }

    def beside_form(self, request: HttpRequest, subject: EvalCase) -> dict[str, Any]:
        if not subject.tool:
            return {}
        person = person_of(request)
        caller = callers.with_tools(person.tenant, access.visible_tools(person).values_list("pk", flat=True))
        found = [tool.name for tool in discovery.search(caller, subject.sentence, FOUND_SHOWN).tools]
        return {"found": ", ".join(found) or gettext("nothing"), "is_first": found[:1] == [subject.tool.name]}

    @admin.display(description=_("Sentence"), ordering="sentence")
    def said(self, case: EvalCase) -> str:
        return str(case)

    @admin.display(description=_("Tool"), ordering="tool__name")
    def expected_tool(self, case: EvalCase) -> Any:
        return case.tool.name if case.tool else NO_TOOL

    @admin.display(description=_("Arguments"))
    def expected_arguments(self, case: EvalCase) -> str:
        return ", ".join(_lines(None, case.document.get("arguments", {})))[:80]

    @admin.display(description=_("Tags"))
    def tagged(self, case: EvalCase) -> str:
        return ", ".join(case.document.get("tags", ()))


def _lines(tool: Tool | None, arguments: dict[str, Any]) -> list[str]:
    return argument_lines.write(arguments, tool.latest.definition if tool else None)


def _logged(row: ToolCallLog, tool: Tool) -> dict[str, Any]:
    """Without what the server injected or the audit masked, which no model would write."""
    arguments = {}
    # Long arguments are cut short in the audit.
    with suppress(ValueError):
        arguments = json.loads(row.arguments)
    names = tool.latest.definition.model_schema.names
    return {name: value for name, value in arguments.items() if name in names and "**" not in json.dumps(value)}
