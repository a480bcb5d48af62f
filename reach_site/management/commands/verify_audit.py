import re
from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError
from django.utils import timezone
from django.utils.translation import gettext as _

from audit.chain.verification import Broken, verify
from registry.management.base import ReachCommand


class Command(ReachCommand):
    help = _("Check that no audit row was changed, inserted or removed.")
    # An auditor needs only the audit keys, and a wrong one is a finding.
    checks_keys = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--head", default="", help=_("a head printed earlier, which the chain must still hold"))

    def handle(self, *, head: str, **options: Any) -> None:
        if head and not re.fullmatch(r"0:|[0-9]{1,18}:[0-9a-f]{64}", head):
            raise CommandError(_("Give the head as it was printed: a number, a colon and 64 characters."))
        try:
            verified = verify(head)
        except Broken as error:
            raise CommandError(_("The audit is not intact. %s") % error) from None
        self.stdout.write(
            _("The audit is intact: %(sealed)d sealed rows, and %(unsealed)d not sealed yet.") % vars(verified)
        )
        if verified.pruned_until:
            self.stdout.write(
                _("Retention has removed rows up to %s.")
                % f"{timezone.localtime(verified.pruned_until):%Y-%m-%d %H:%M}"
            )
        self.stdout.write(_("Head: %s") % verified.head)
