import os
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.utils.translation import gettext as _

from registry.actions.apply import apply
from registry.definitions.documents import parse_document
from registry.management.base import ReachCommand, read_file


class Command(ReachCommand):
    help = _("Create or update, and publish, what a YAML or JSON file defines.")

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument("--dry-run", action="store_true", help=_("say what would change, and change nothing"))
        parser.add_argument("--strict", action="store_true", help=_("refuse a parameter with no type or description"))

    def handle(self, *, file: Path, dry_run: bool, strict: bool, **options: Any) -> None:
        report = apply(parse_document(read_file(file), os.environ, strict=strict), dry_run=dry_run)
        for line in report.changes or [_("Nothing changed.")]:
            self.stdout.write(line)
        for warning in report.warnings:
            self.stdout.write(_("Warning: %s") % warning, self.style.WARNING)
        if dry_run:
            self.stdout.write(_("This was a dry run: nothing was saved."))
