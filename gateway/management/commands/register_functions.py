import math
from argparse import ArgumentParser
from typing import Any

from django.utils.translation import gettext as _

from gateway.runners.introspection import module_tools
from registry.actions.apply import apply
from registry.definitions.documents import parse_document
from registry.errors import invalid
from registry.management.base import ReachCommand, add_tenant_option, existing_tenant
from registry.management.reports import print_report
from registry.models import Tenant, Tool


class Command(ReachCommand):
    help = _("Publish a module's @reach_tool functions as tools.")

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("modules", nargs="+", metavar="MODULE", help=_("one that REACH_TOOL_MODULES lists"))
        parser.add_argument("--dry-run", action="store_true", help=_("say what would change, and change nothing"))
        add_tenant_option(parser)

    def handle(self, *, modules: list[str], dry_run: bool, tenant: str, **options: Any) -> None:
        home = existing_tenant(tenant)
        tools = [_definition(home, found) for module in dict.fromkeys(modules) for found in _functions(module)]
        report = apply(parse_document({"tenant": home.name, "tools": tools}, {}), dry_run=dry_run)
        print_report(self, report, dry_run=dry_run)


def _functions(module: str) -> list[dict[str, Any]]:
    if not (found := module_tools(module)):
        raise invalid("", _("The module “%s” has no function marked with @reach_tool.") % module)
    return found


def _definition(tenant: Tenant, found: dict[str, Any]) -> dict[str, Any]:
    """The code says what the tool is. The guards and the switch that people have set since stay as they are."""
    stored = Tool.objects.filter(tenant=tenant, name=found["name"]).first()
    kept = (stored.published or stored.latest).document if stored else {}
    if stored and "python" not in kept:
        raise invalid("", _("The tool “%s” exists and is not a function. Give this one another name.") % stored.name)
    return kept | {
        **{key: found[key] for key in ("name", "description", "parameters", "read_only")},
        "python": {"function": found["function"], "timeout_ms": math.ceil(found["timeout"] * 1000)},
        "enabled": stored.enabled if stored else found["enabled"],
    }
