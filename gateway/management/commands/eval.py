import json
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import CommandError
from django.utils.translation import gettext as _
from pydantic import ValidationError

from gateway import policy
from gateway.caller import Caller
from gateway.evals import callers, reports, running
from gateway.evals.reports import Comparison, Run
from reach.errors import ModelError
from reach.runtime.model import Model
from registry.definitions.cases import Case, parse_cases
from registry.management.base import ReachCommand, add_tenant_option, existing_tenant, read_file
from registry.models import EvalCase

MODEL_SECONDS = 120


class Command(ReachCommand):
    help = _("Check which tool each sentence leads to, by search or by a model. No tool is run.")

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("file", type=Path, nargs="?", help=_("cases in YAML or JSON; without it, those kept in the admin"))
        add_tenant_option(parser)
        add("--agent", metavar="NAME", help=_("offer only this agent's tools"))
        add("--top", type=int, metavar="N", help=_("search passes if the tool is among the first N; 1 by default"))
        add("--model", metavar="NAME", help=_("ask this model, with the key in OPENAI_API_KEY, instead of search"))
        add("--base-url", metavar="URL", help=_("the model's OpenAI-compatible address, or set OPENAI_BASE_URL"))
        add("--temperature", type=float, default=0, metavar="T", help=_("0 by default"))
        add("--system-prompt", type=Path, metavar="FILE", help=_("your agent's own"))
        add("--baseline", type=Path, metavar="FILE", help=_("a saved run; fail if a case that passed there fails"))
        add("--save", type=Path, metavar="FILE", help=_("save this run as JSON"))

    def handle(self, *, file: Path | None, agent: str | None, **options: Any) -> None:
        _check_options(options)
        tenant = existing_tenant(options["tenant"])
        caller = callers.as_agent(tenant, agent) if agent else callers.with_tools(tenant)
        cases = self._cases(caller, file, by_search=not options["model"])
        baseline = options["baseline"] and _baseline(options["baseline"], cases, by_model=bool(options["model"]))
        run = self._by_model(caller, cases, options) if options["model"] else self._by_search(caller, cases, options)
        self.stdout.write("\n".join(reports.lines(run)))
        comparison = Comparison.of(run, baseline) if baseline else None
        if comparison:
            self.stdout.write("\n".join(reports.compared(comparison)))
            if baseline.semantic != run.semantic:
                self.stdout.write(_("Warning: embeddings took part in only one of the two runs."))
        regressed = comparison.regressed if comparison else []
        # Saved over its baseline, a regression would pass the next time.
        if (path := options["save"]) and not (regressed and path.resolve() == options["baseline"].resolve()):
            _save(run, path)
        if regressed:
            raise CommandError(_("Cases that passed in the baseline fail now: %d.") % len(regressed))

    def _cases(self, caller: Caller, file: Path | None, *, by_search: bool) -> list[Case]:
        tools = {tool.name: tool.definition for tool in policy.visible_tools(caller)}
        if not tools:
            raise CommandError(_("There are no published tools to choose from."))
        if file:
            cases = parse_cases(read_file(file), tools)
        else:
            stored = EvalCase.objects.filter(tenant_id=caller.agent.tenant_id).select_related("tool")
            offered = [each.document for each in stored if not each.tool or each.tool.name in tools]
            if left_out := len(stored) - len(offered):
                self.stdout.write(_("Left out, since their tools are not on offer: %d.") % left_out)
            cases = parse_cases(offered, tools)
        if by_search and (left_out := sum(not case.tool for case in cases)):
            self.stdout.write(_("Left out, since only a model can choose no tool: %d.") % left_out)
            if not (cases := [case for case in cases if case.tool]):
                raise CommandError(_("No case is left. Give --model."))
        return cases

    def _by_search(self, caller: Caller, cases: list[Case], options: dict[str, Any]) -> Run:
        semantic = running.prepare_search(caller, cases)
        self.stdout.write(_("Searching by words and meaning.") if semantic else _("Searching by words alone."))
        verdicts = running.against_search(caller, cases, options["top"] or 1)
        return Run(against="search", semantic=semantic, cases=Run.rows(verdicts))

    def _by_model(self, caller: Caller, cases: list[Case], options: dict[str, Any]) -> Run:
        prompt = options["system_prompt"] and _text(options["system_prompt"])
        semantic = running.searches(caller) and running.prepare_search(caller, cases)
        self.stdout.write(_("Asking %s.") % options["model"])
        try:
            model = Model(None, options["model"], options["base_url"], options["temperature"], MODEL_SECONDS)
            verdicts = running.against_model(caller, cases, model, prompt)
        except (ModelError, ValueError) as error:
            raise CommandError(str(error)) from error
        return Run(against="model", model=model.name, semantic=semantic, cases=Run.rows(verdicts))


def _check_options(options: dict[str, Any]) -> None:
    if not options["model"] and (options["base_url"] or options["system_prompt"]):
        raise CommandError(_("--base-url and --system-prompt need --model."))
    if options["top"] is not None and (options["model"] or options["top"] < 1):
        raise CommandError(_("--top is a number from 1, and is for search alone."))
    # Known before a model has been paid for.
    if options["save"] and (options["save"].is_dir() or not options["save"].parent.is_dir()):
        raise CommandError(_("--save needs a file name in a folder that exists."))


def _baseline(path: Path, cases: list[Case], *, by_model: bool) -> Run:
    try:
        baseline = Run.model_validate(read_file(path))
    except ValidationError:
        raise CommandError(_("%s is not a run that --save wrote.") % path) from None
    if by_model != (baseline.against == "model"):
        raise CommandError(_("A run against search cannot be compared with one against a model."))
    if {row.sentence for row in baseline.cases}.isdisjoint(case.key for case in cases):
        raise CommandError(_("The baseline has none of these cases."))
    return baseline


def _text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise CommandError(_("The file is not UTF-8 text. Save it as UTF-8.")) from None
    except OSError as error:
        raise CommandError(_("Cannot read %(path)s: %(reason)s") % {"path": path, "reason": error.strerror}) from error


def _save(run: Run, path: Path) -> None:
    try:
        path.write_text(json.dumps(run.model_dump(), ensure_ascii=False, indent=1) + "\n", "utf-8", "backslashreplace")
    except OSError as error:
        raise CommandError(_("Cannot write %(path)s: %(reason)s") % {"path": path, "reason": error.strerror}) from error
