"""What a tool should have before agents rely on it. Advice only: nothing here stops it from being published."""

import difflib
import json
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from operator import attrgetter

from django.utils.translation import gettext as _

from audit.models import ToolCallLog
from reach.arguments.schema import subschemas
from registry.definitions import ToolDefinition, checks
from registry.models import Account, Tool

MIN_DESCRIPTION_WIDTH = 30
RECENT_REVISIONS = 20
SENSIBLE_SECONDS = (0.5, 30)
_THREE_WORDS = re.compile(r"[a-z][a-z0-9]*(_[a-z0-9]+){2,}")
_PERSONAL = re.compile(
    r"phone|mobile|e_?mail|passw|secret|token|id_?card|id_?number|card_?(no|number)|passport|birth|address|salary"
    r"|手机|电话|邮箱|密码|身份证|卡号|地址",
    re.IGNORECASE,
)
_WORD = re.compile(r"[a-z0-9]+|[^\W_]")


@dataclass(frozen=True)
class Item:
    key: str
    title: str
    # What to do about it. Empty once it is met.
    advice: str


def checklist(tool: Tool) -> list[Item]:
    definition, success = tool.latest.definition, _success(tool)
    advice = {
        "owner": (_("A named owner"), "" if tool.owner and tool.owner.is_active else _("Name who answers for it.")),
        "description": (_("A clear description"), _description(definition)),
        "parameters": (_("Parameters with types, descriptions and examples"), _parameters(definition)),
        "name": (_("A service_verb_object name"), _name(definition)),
        "distinct": (_("Not confusable with another tool"), _lookalikes(tool)),
        "timeout": (_("A sensible timeout"), _timeout(definition)),
        "masking": (_("Personal data is masked"), _masking(definition, success)),
        "limits": (_("A limit on calls"), _limits(tool)),
        "permissions": (_("Permissions"), _permissions(definition)),
        "fallback": (_("Fallback text"), "" if definition.fallback_text else _("Say what to tell users in an outage.")),
        "approval": (_("Approval on risky writes"), _approval(tool)),
        "try": (_("A successful try"), "" if success else _("This request has not had a successful call yet.")),
        "eval": (_("An eval case"), "" if tool.cases.exists() else _("Give a sentence that should lead to this tool.")),
    }
    return [Item(key, *told) for key, told in advice.items()]


def looks_personal(name: str) -> bool:
    return bool(_PERSONAL.search(name))


def _success(tool: Tool) -> ToolCallLog | None:
    """Of a recent revision that sends the same: new wording, or a field ticked after a try, does not undo one."""
    sends = attrgetter("definition.target", "definition.parameters", "service_id")
    alike = [
        each for each in tool.revisions.order_by("-number")[:RECENT_REVISIONS] if sends(each) == sends(tool.latest)
    ]
    # A deleted tool of the same name had the same revision numbers, but earlier.
    since = min(each.created_at for each in (tool.latest, *alike))
    calls = ToolCallLog.objects.filter(tenant=tool.tenant.name, tool_name=tool.name, at__gte=since, status="ok")
    numbers = [each.number for each in (tool.latest, *alike)]
    return calls.filter(revision__in=numbers).exclude(event="dry_run").order_by("-at").first()


def _description(tool: ToolDefinition) -> str:
    # An import with nothing better to say gives the route.
    told = re.sub(r"^[A-Z]+ /\S*$", "", tool.description.strip())
    width = sum(2 if unicodedata.east_asian_width(each) == "W" else 1 for each in told)
    return "" if width >= MIN_DESCRIPTION_WIDTH else _("Say what it does, when to use it, and what comes back.")


def _parameters(tool: ToolDefinition) -> str:
    if bare := dict.fromkeys(fault.key.removeprefix("parameters.") for fault in checks.warnings(tool)):
        return _("Give a type and a description to: %s") % _listed(bare)
    schema = tool.model_schema
    unshown = [
        name
        for name, node in schema.names.items()
        if not any(
            part.keys() & {"examples", "example", "enum", "const"} or part.get("type") == "boolean"
            for part in schema.variants(node)
        )
    ]
    return _("Give an example for: %s") % _listed(unshown) if unshown else ""


def _name(tool: ToolDefinition) -> str:
    return "" if _THREE_WORDS.fullmatch(tool.name) else _("Models choose best among names like shop_query_order.")


def _lookalikes(tool: Tool) -> str:
    others = Tool.objects.filter(tenant_id=tool.tenant_id).exclude(pk=tool.pk).exclude(published=None)
    words = _words(tool.latest.definition.description)
    rows = list(others.values_list("name", "published__text"))
    alike = difflib.get_close_matches(tool.name, [name for name, _text in rows], cutoff=0.92)
    for name, text in rows:
        theirs = _words(json.loads(text)["description"])
        if len(words & theirs) > 0.85 * len(words | theirs) or _words(name) == _words(tool.name):
            alike.append(name)
    return _("Its name or description is close to that of: %s") % _listed(dict.fromkeys(alike)) if alike else ""


def _timeout(tool: ToolDefinition) -> str:
    least, most = SENSIBLE_SECONDS
    return "" if least <= tool.timeout_seconds <= most else _("Keep it between half a second and 30 seconds.")


def _masking(tool: ToolDefinition, success: ToolCallLog | None) -> str:
    replied = [name for node in subschemas(tool.returns) for name in node.get("properties", ())]
    replied += re.findall(r'"([^"\\]+)":', success.result if success else "")
    open_names = [name for name in replied if name.lower() not in map(str.lower, tool.response.mask)]
    open_names += [name for name in tool.argument_names if name not in tool.sensitive]
    if personal := dict.fromkeys(filter(looks_personal, open_names)):
        return _("These look personal: %s") % _listed(personal)
    known = tool.response.mask or tool.returns or success
    return "" if known else _("Try it, and tick the fields that a model should not see.")


def _limits(tool: Tool) -> str:
    definition, service = tool.latest.definition, tool.latest.service
    limited = (
        definition.rate_limit.dump() or definition.max_concurrency or (service and service.definition.rate_limit.dump())
    )
    return "" if limited else _("An agent in a loop could flood the service.")


def _permissions(tool: ToolDefinition) -> str:
    decided = tool.permission.dump() or tool.inject
    return "" if decided else _("Choose a level, roles or a rule for who may call it.")


def _approval(tool: Tool) -> str:
    definition = tool.latest.definition
    if not definition.confirmation_required:
        return (
            _("It changes things, and no call needs approval.") if definition.target and not definition.is_read else ""
        )
    approval = definition.approval
    people = Account.objects.filter(tenant_id=tool.tenant_id, is_reviewer=True, is_active=True)
    people = people.filter(groups__team__name__in=approval.reviewers).distinct() if approval.reviewers else people
    too_few = approval.by == "reviewer" and people.count() < approval.quorum
    return (
        _("Too few people can approve its calls. Check the groups, or ask an operator for reviewers.")
        if too_few
        else ""
    )


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold()))


def _listed(names: Iterable[str]) -> str:
    first = list(names)
    return ", ".join(first[:5]) + ("…" if first[5:] else "")
