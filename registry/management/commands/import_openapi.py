import json
import time
from argparse import ArgumentParser
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from django.utils.translation import gettext as _

from registry.actions.base import Actor, by_names
from registry.actions.imports import Item, Plan
from registry.management.base import ReachCommand, add_tenant_option, existing_tenant, read_file
from registry.models import Service


class Command(ReachCommand):
    help = _("Make a draft tool of each operation in an OpenAPI or Swagger file.")

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument("--service", required=True, metavar="NAME", help=_("the service that the tools call"))
        parser.add_argument("--publish", action="store_true", help=_("publish them at once, writes too"))
        parser.add_argument("--json", action="store_true", dest="as_json", help=_("print the report as JSON"))
        add_tenant_option(parser)

    def handle(self, *, file: Path, service: str, publish: bool, as_json: bool, tenant: str, **options: Any) -> None:
        actor = Actor.command_line(existing_tenant(tenant))
        (target,) = by_names(Service.objects.filter(tenant=actor.tenant), [service], "--service")
        plan = Plan(actor, target, read_file(file), partial(self._progress, _("Checked %(done)d of %(total)d")))
        for item in self._progress(_("Saved %(done)d of %(total)d"), [each for each in plan.items if each.definition]):
            plan.save(item, publish=publish)
        for line in [json.dumps(_report(plan), ensure_ascii=False)] if as_json else _lines(plan):
            self.stdout.write(line)
        for warning in plan.warnings:
            self.stderr.write(_("Warning: %s") % warning, self.style.WARNING)

    def _progress(self, wording: str, items: list[Item]) -> Iterator[Item]:
        """On standard error: one line that is rewritten on a terminal, and a line a second in a log."""
        ending, pause = ("\r", 0.05) if self.stderr.isatty() else ("\n", 1)
        shown = time.monotonic()
        for done, item in enumerate(items, 1):
            yield item
            if done == len(items) or time.monotonic() - shown >= pause:
                line = wording % {"done": done, "total": len(items)}
                self.stderr.write(line, str, "\n" if done == len(items) else ending)
                self.stderr.flush()
                shown = time.monotonic()


def _report(plan: Plan) -> dict[str, list[dict[str, str]]]:
    report: dict[str, list[dict[str, str]]] = {"imported": [], "skipped": []}
    for item in plan.items:
        route = {"method": item.operation.method, "path": item.operation.path}
        if item.state == "skipped":
            report["skipped"].append(route | {"reason": item.reason})
        else:
            report["imported"].append({"name": item.name} | route)
    return report


def _lines(plan: Plan) -> Iterator[str]:
    wording = {
        "new": _("New: %(name)s (%(route)s)"),
        "changed": _("Changed: %(name)s (%(changes)s)"),
        "skipped": _("Skipped: %(route)s: %(reason)s"),
        "unchanged": _("Unchanged: %(name)s"),
    }
    for item in plan.items:
        if item.state != "unchanged" or item.remarks:
            told = {"name": item.name, "route": item.operation.key, "changes": ", ".join(item.changes)}
            yield wording[item.state] % (told | {"reason": item.reason})
            notes = item.notes if item.state in ("new", "changed") else []
            yield from (f"  {line}" for line in [*notes, *item.remarks])
    for tool in plan.gone:
        yield _("No longer in the document, and left as it is: %s") % tool.name
    states = Counter(item.state for item in plan.items)
    yield _("%(new)d new, %(changed)d changed, %(unchanged)d unchanged, %(skipped)d skipped.") % states
    if drafts := sum(bool(item.tool and item.tool.draft) for item in plan.items):
        yield _("Drafts to publish in the admin, or with --publish: %d.") % drafts
