from argparse import ArgumentParser
from typing import Any

from django.utils.translation import gettext as _

from reach_site import server
from registry.management.base import ReachCommand


class Command(ReachCommand):
    help = _("Run the background worker alone.")

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1")
        parser.add_argument("--port", type=int, help=_("answer /healthz and /metrics on this port"))

    def handle(self, *, host: str, port: int | None, **options: Any) -> None:
        server.work_alone(host, port)
