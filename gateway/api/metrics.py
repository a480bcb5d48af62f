import hmac
from collections.abc import Iterator
from typing import Any

from django.conf import settings
from rest_framework.request import Request
from rest_framework.response import Response

from audit import database
from gateway.api.authentication import KeyAuthentication
from gateway.api.errors import ApiError
from gateway.api.views import OpenView
from gateway.observing import metrics
from registry import access
from registry.models import Account, Key


class MetricsView(OpenView):
    schema = None

    def get(self, request: Request) -> Response:
        tenant = None if _has_token(request) else _tenant_of_key(request)
        # Not before the server has set the library up: see `metrics.shared_through`.
        from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

        response = Response()
        response.content = generate_latest(_Scrape(tenant))
        response["Content-Type"] = CONTENT_TYPE_PLAIN_0_0_4
        return response


class _Scrape:
    def __init__(self, tenant: str | None) -> None:
        self._tenant = tenant

    def collect(self) -> Iterator[Any]:
        from gateway.observing import gauges

        for family in (*metrics.collect(), *gauges.collect()):
            if self._tenant:
                family.samples = [sample for sample in family.samples if sample.labels.get("tenant") == self._tenant]
            yield family


def _has_token(request: Request) -> bool:
    """Needs no database, so a scrape still works while that is down."""
    given, token = request.META.get("HTTP_AUTHORIZATION", ""), settings.REACH_METRICS_TOKEN
    return bool(token) and hmac.compare_digest(given.encode(errors="replace"), f"Bearer {token}".encode())


def _tenant_of_key(request: Request) -> str | None:
    """None for a superuser, who sees every tenant."""
    _, key = KeyAuthentication().authenticate(request)
    people = Account.objects.filter(pk=key.account_id).select_related("tenant")
    person = database.reads(people.first)() if key.kind == Key.Kind.PERSON else None
    if not person or not access.reads_audit(person):
        raise ApiError(403, "wrong_key", "This route takes REACH_METRICS_TOKEN, or an operator's or auditor's key.")
    return None if person.is_superuser else person.tenant.name
