from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand, CommandError
from django.utils.translation import gettext as _

from reach_site.checkup import configuration, services
from reach_site.checkup.findings import Problem
from registry.management.base import ReachCommand


# No ReachCommand, which would stop at the first fault of the database or the keys.
class Command(BaseCommand):
    help = _("Name whatever is misconfigured on this node.")
    requires_system_checks = []
    suppressed_base_arguments = ReachCommand.suppressed_base_arguments

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--strict", action="store_true", help=_("fail on warnings too"))

    def handle(self, *, strict: bool, **options: Any) -> None:
        problems = warnings = 0
        for check in (*configuration.CHECKS, *services.CHECKS):
            for finding in check():
                is_problem = isinstance(finding, Problem)
                problems, warnings = problems + is_problem, warnings + (not is_problem)
                level = _("problem") if is_problem else _("warning")
                self.stdout.write(f"[{level}] {finding.subject}: {finding.sentence}")
        summary = _("Problems: %(problems)d. Warnings: %(warnings)d.") % {"problems": problems, "warnings": warnings}
        if problems or (strict and warnings):
            raise CommandError(summary)
        self.stdout.write(summary)
