"""The admin's home page."""

from collections import Counter
from datetime import datetime
from typing import Any

from django.db.models import F
from django.http import HttpRequest
from django.urls import reverse
from django.utils.http import urlencode
from django.utils.translation import gettext_lazy as _

from audit.counting import OUTCOMES
from gateway.admin import words
from gateway.admin.usage import Period, Usage, usage
from gateway.models import Entry, ServiceHealth
from registry import access
from registry.admin.base import person_of
from registry.models import Account, Key, Service

PERIODS = {
    "24h": (_("24 hours"), Period("hour", 24)),
    "7d": (_("7 days"), Period("day", 7)),
    "30d": (_("30 days"), Period("day", 30)),
}
LISTED = 6


def overview(request: HttpRequest, context: dict[str, Any]) -> dict[str, Any]:
    person = person_of(request)
    chosen = request.GET["period"] if request.GET.get("period") in PERIODS else "24h"
    period = PERIODS[chosen][1]
    used = usage(person, period)
    total = used.total
    return context | {
        "title": _("Overview"),
        "periods": [(key, name, key == chosen) for key, (name, _period) in PERIODS.items()],
        "behind": used.behind,
        "calls": total["calls"],
        "success_rate": _success_rate(total),
        "latency": _latency(total),
        "charts": _charts(used, period),
        "failing": _worst(used, "failed"),
        "miscalled": _worst(used, "miscalled"),
        "never_used": {"first": used.never_used[:LISTED], "count": used.never_used.count()},
        "waiting": _entries(person, Entry.Status.PENDING),
        "unknown": _entries(person, Entry.Status.UNKNOWN),
        "breakers": _open_breakers(person),
        "first_steps": [] if total["calls"] else _first_steps(person, used),
    }


def _success_rate(count: Counter[str]) -> float | None:
    # Rounded down: one failure must not read as 100%.
    return 1000 * count["succeeded"] // count["calls"] / 10 if count["calls"] else None


def _latency(count: Counter[str]) -> float | None:
    return round(count["total_ms"] / count["timed"], 1) if count["timed"] else None


def _charts(used: Usage, period: Period) -> dict[str, Any]:
    counts = used.over_time.values()
    bars = {outcome: (name, [count[outcome] for count in counts]) for outcome, name in words.OUTCOMES.items()}
    bars["refused"] = (_("Refused"), [count["calls"] - sum(map(count.__getitem__, OUTCOMES)) for count in counts])
    return {
        "labels": [_label(start, period) for start in used.over_time],
        "calls": bars,
        "success": [_success_rate(count) for count in counts],
        "latency": [_latency(count) for count in counts],
    }


def _label(start: datetime, period: Period) -> str:
    return start.strftime("%H:%M" if period.span == "hour" else "%m-%d")


def _worst(used: Usage, outcome: str) -> list[dict[str, Any]]:
    ranked = sorted(used.by_tool.items(), key=lambda item: (-item[1][outcome], item[0]))[:LISTED]
    log, since = reverse("admin:audit_toolcalllog_changelist"), min(used.over_time).date().isoformat()
    return [
        {
            "name": name,
            "count": count[outcome],
            "share": round(100 * count[outcome] / count["calls"]),
            "link": f"{log}?{urlencode({'tool_name': name, 'status': outcome, 'since': since})}",
        }
        for name, count in ranked
        if count[outcome]
    ]


def _entries(person: Account, status: Entry.Status) -> dict[str, Any]:
    entries = Entry.objects.filter(tenant_id=person.tenant_id, status=status)
    if not access.reads_audit(person):
        entries = entries.filter(tool__in=access.editable_tools(person))
    # Sorted by due_at, which the status index has; by created_at SQLite would read the tenant's whole ledger.
    first = entries.order_by("due_at").only("tool_name", "agent_name", "created_at")[:LISTED]
    return {"first": first, "count": entries.count()}


def _open_breakers(person: Account) -> list[ServiceHealth]:
    services = Service.objects.filter(tenant_id=person.tenant_id)
    if not access.reads_audit(person):
        services = services.filter(pk__in=access.editable_tools(person).values("published__service"))
    broken = ServiceHealth.objects.filter(service__in=services, open_until__gt=0, version=F("service__version"))
    return list(broken.select_related("service").order_by("service__name"))


def _first_steps(person: Account, used: Usage) -> list[dict[str, Any]]:
    """Until some tool has been called."""
    published = access.visible_tools(person).exclude(published=None).count()
    if published > used.never_used.count() or not (person.operates or person.is_owner):
        return []
    has_key = Key.objects.filter(account__tenant_id=person.tenant_id, kind=Key.Kind.AGENT, revoked_at=None).exists()
    steps = [
        (
            _("Add a service") if person.operates else _("Ask an operator for a service"),
            _("The address and credential of a system that agents should reach."),
            access.usable_services(person).exists(),
            person.operates and "/admin/registry/service/add/",
        ),
        (
            _("Publish a tool"),
            _("Fill in a form, paste a cURL command, or import an OpenAPI file."),
            published > 0,
            "/admin/registry/tool/",
        ),
        (
            _("Connect an agent") if person.operates else _("Ask an operator to connect an agent"),
            _("Grant it the tool and create its key. Its first call appears here."),
            has_key,
            person.operates and "/admin/registry/agent/",
        ),
    ]
    return [dict(zip(("title", "help", "done", "link"), step, strict=True)) for step in steps]
