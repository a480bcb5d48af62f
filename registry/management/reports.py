from django.core.management import BaseCommand
from django.utils.translation import gettext as _

from registry.actions.apply import Report


def print_report(command: BaseCommand, report: Report, *, dry_run: bool) -> None:
    for line in report.changes or [_("Nothing changed.")]:
        command.stdout.write(line)
    for warning in report.warnings:
        command.stdout.write(_("Warning: %s") % warning, command.style.WARNING)
    if dry_run:
        command.stdout.write(_("This was a dry run: nothing was saved."))
