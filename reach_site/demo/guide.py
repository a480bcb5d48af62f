"""What the demo prints."""

import json
import shlex
from collections.abc import Iterator
from typing import Any

from django.utils.translation import gettext as _

from reach_site.demo.contents import DEFINITIONS, Demo
from registry.definitions.documents import DEFAULT_TENANT
from registry.models import Account, Tenant


def guide(demo: Demo, tenant: Tenant, url: str) -> Iterator[str]:
    yield _("Agent-Reach is at %s") % url
    if tenant.name != DEFAULT_TENANT:
        yield _("The default tenant is in use, so the demo has the tenant “%s” to itself.") % tenant.name
    yield ""
    yield f"  {url}/admin/   " + _("tools, agents and the audit")
    yield f"  {url}/review/  " + _("calls that wait for approval")
    yield f"  {url}/docs     " + _("the API")
    yield ""
    yield _("Logins:")
    yield from _logins(demo)
    for purpose, body in _calls():
        yield ""
        yield purpose
        yield _curl(url, demo.key, body)
    yield ""
    yield _("Then sign in as the owner and add a tool of your own: the shop also answers GET /tickets.")
    yield _("The demo's tools are defined in %s") % DEFINITIONS
    yield _("Ctrl-C stops it. The shop forgets its refunds and tickets; everything else is kept.")


def _logins(demo: Demo) -> Iterator[str]:
    purposes = {
        "operator": _("manages everything"),
        "owner": _("builds tools on the shop"),
        "reviewer": _("approves refunds"),
    }
    width = max(len(name) for name, _password in demo.logins.values())
    for role, (name, password) in demo.logins.items():
        shown = password if Account.objects.get(username=name).check_password(password) else _("(password changed)")
        yield f"  {name:<{width}}  {shown}  {purposes[role]}"


def _calls() -> list[tuple[str, dict[str, Any]]]:
    return [
        (
            _("Check stock. The model wrote the quantity as text, which is repaired:"),
            {"name": "check_stock", "arguments": {"sku": "SKU-003", "quantity": "5"}},
        ),
        (
            _("Look up an order, from a model's raw output. The phone number is masked:"),
            {"model_output": '{"name": "query_order", "arguments": {"order_id": "DD2024001"}}'},
        ),
        (
            _("Ask for a refund. Open its review_url as the reviewer, approve it, and look up the order again:"),
            {
                "name": "create_refund",
                "arguments": {"order_id": "DD2024001", "amount": 28, "reason": "Arrived broken"},
                "intent": "One of my two cups arrived broken.",
                "context": {"user_id": "zhangsan"},
            },
        ),
    ]


def _curl(url: str, key: str, body: dict[str, Any]) -> str:
    headers = ["-H", f"Authorization: Bearer {key}", "-H", "Content-Type: application/json"]
    return "  " + shlex.join(["curl", f"{url}/reach/execute", *headers, "-d", json.dumps(body)])
