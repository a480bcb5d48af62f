"""An eval case: a sentence, and the call that it should lead to."""

import unicodedata
from collections.abc import Mapping
from typing import Annotated, Any

from django.utils.translation import gettext as _
from pydantic import BeforeValidator, Field

from reach.arguments import BadArguments, Schema, fit
from registry.definitions.base import Label, Name, Part, Words
from registry.definitions.tools import ToolDefinition
from registry.errors import Fault, Invalid, collecting, invalid, refuse_any, with_nearest

MAX_CASES = 10_000
MAX_SENTENCE_CHARS = 2000
MAX_FAULTS = 20
# What a call as a whole must meet, and a few of its arguments need not.
_OF_WHOLE_CALLS = ("required", "dependentRequired", "minProperties")


def _one_spelling(tag: Any) -> Any:
    return unicodedata.normalize("NFKC", tag).strip().lower() if isinstance(tag, str) else tag


class Case(Part):
    sentence: Words = Field(max_length=MAX_SENTENCE_CHARS)
    # Never left out, so that a forgotten line does not mean "no tool".
    tool: Name | None
    # Only these are compared. Null says that the argument must be left out.
    arguments: dict[str, Any] = {}
    tags: list[Annotated[Label, BeforeValidator(_one_spelling)]] = []

    @property
    def key(self) -> str:
        """What a case is known by, from run to run."""
        return " ".join(self.sentence.split())


class _CaseFile(Part):
    cases: list[Any] = Field(max_length=MAX_CASES)


def parse_cases(document: Any, tools: Mapping[str, ToolDefinition]) -> list[Case]:
    """From a list, or from an object that has it under `cases`. Raises Invalid, with every mistake."""
    if not document or not (listed := _listed(document)):
        raise invalid("", _("There are no cases."))
    cases: dict[str, Case] = {}
    faults: list[Fault] = []
    for number, given in enumerate(listed, 1):
        sentence = str(given.get("sentence", ""))[:40] if isinstance(given, dict) else ""
        with collecting(faults, _("case %(number)d “%(sentence)s”") % {"number": number, "sentence": sentence}):
            case = checked_case(Case.parse(given), tools)
            if cases.setdefault(case.key, case) is not case:
                raise invalid("sentence", _("Another case has this sentence."))
        if len(faults) >= MAX_FAULTS:
            break
    refuse_any(faults)
    return list(cases.values())


def checked_case(case: Case, tools: Mapping[str, ToolDefinition]) -> Case:
    """With its arguments repaired, as a call's would be. Raises Invalid."""
    if not case.tool:
        if case.arguments:
            raise invalid("arguments", _("A case with no tool has no arguments."))
        return case
    if not (tool := tools.get(case.tool)):
        message = _("No tool “%s” is on offer. For no tool at all, write null.") % case.tool
        raise invalid("tool", with_nearest(message, case.tool, tools))
    refuse_any(
        Fault("arguments", with_nearest(_("There is no parameter “%s”.") % name, name, tool.model_schema.names))
        for name in tool.model_schema.undeclared(case.arguments)
    )
    given = {name: value for name, value in case.arguments.items() if value is not None}
    try:
        fitted = fit(_of_some_arguments(tool), given, read_only=True)
    except BadArguments as error:
        raise Invalid(*(Fault("arguments", f"{each.field}: {each.message}") for each in error.problems)) from None
    return case.model_copy(update={"arguments": case.arguments | fitted.arguments})


def _listed(document: Any) -> list[Any]:
    return _CaseFile.parse({"cases": document} if isinstance(document, list) else document).cases


def _of_some_arguments(tool: ToolDefinition) -> Schema:
    schema = Schema(tool.model_parameters)
    for part in schema.variants(schema.root):
        for keyword in _OF_WHOLE_CALLS:
            part.pop(keyword, None)
        if "oneOf" in part:
            part["anyOf"] = part.pop("oneOf")
    return Schema(schema.root)
