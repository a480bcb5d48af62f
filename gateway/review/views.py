import hashlib
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

from django import forms
from django.conf import settings
from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.db import connection
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST

from gateway.approvals import decisions, running
from gateway.envelope import Refused
from gateway.ledger import reading, routes
from gateway.models import Entry
from gateway.review import queues
from gateway.review.case import Case, compared
from registry.admin.base import person_of
from registry.encryption import Undecryptable
from registry.errors import NotAllowed

T = TypeVar("T")
View = Callable[..., HttpResponse]

PAGE_SIZE = 30
# These pages show a model's text to the person who can approve it, so they run no script but their own file.
POLICY = "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"


class DecisionForm(forms.Form):
    decision = forms.ChoiceField(choices=[(each, each) for each in ("approve", "reject", "succeeded", "failed")])
    comment = forms.CharField(required=False, max_length=decisions.MAX_COMMENT_CHARS)


class _NoSuchCall(Exception):
    pass


def page(view: View) -> View:
    @wraps(view)
    def guarded(request: HttpRequest, **parts: Any) -> HttpResponse:
        try:
            response = view(request, **parts)
        except _NoSuchCall:
            reason = _("There is no such call in your tenant. Calls are removed some time after they end.")
            response = _render(request, "absent", 404, reason=reason)
        except Undecryptable:
            reason = _("This call was encrypted with a key that the gateway no longer has. Tell an operator.")
            response = _render(request, "absent", 500, reason=reason)
        response["Content-Security-Policy"] = POLICY
        return response

    return never_cache(login_required(guarded))


@page
@require_http_methods(["GET", "HEAD"])
def listing(request: HttpRequest, queue: str) -> HttpResponse:
    person, filters = person_of(request), queues.Filters(request.GET)
    among = queues.QUEUES[queue](person)
    # The page asks every few seconds, so what is large is loaded only once there is something new.
    found = filters.narrow(among, person).defer("encrypted_request", "encrypted_result")
    shown = Paginator(found.prefetch_related("decisions"), PAGE_SIZE).get_page(request.GET.get("page"))
    version = _version(request, [queues.Row(entry, person).version for entry in shown])
    if _is_seen(request, version):
        return HttpResponse(status=204)
    whole = Entry.objects.select_related("revision").prefetch_related("decisions").in_bulk([each.pk for each in shown])
    rows = [queues.Row(whole[each.pk], person) for each in shown if each.pk in whole]
    filters.offer(among)
    return _render(request, "list", queue=queue, filters=filters, shown=shown, rows=rows, version=version)


@page
@require_http_methods(["GET", "HEAD", "POST"])
def call(request: HttpRequest, call_id: str) -> HttpResponse:
    status, refusal = 200, ""
    if request.method == "POST":
        status, refusal = _decide(request, _entry(request, call_id))
        if not refusal:
            return redirect("review:call", call_id)
    case = _case(request, call_id)
    version = _version(request, case.version)
    if _is_seen(request, version):
        return HttpResponse(status=204)
    typed = {"comment": request.POST.get("comment", ""), "max_comment": decisions.MAX_COMMENT_CHARS}
    return _render(request, "call", status, case=case, entry=case.entry, version=version, refusal=refusal, **typed)


@page
@require_POST
def preview(request: HttpRequest, call_id: str) -> HttpResponse:
    """Apart from the page, which a slow service must not hold up."""
    case = _case(request, call_id)
    if not case.is_readable or not case.can_preview:
        raise _NoSuchCall
    try:
        rows = compared(case.request.get("preview"), _unconnected(running.preview_now, case.entry))
    except Refused as refused:
        is_gone = refused.result["status"] == "validation_error"
        failure = _("What this call refers to no longer exists.") if is_gone else _("It could not be looked up now.")
        return render(request, "review/preview.html", {"rows": case.preview_then, "failure": failure})
    context = {"rows": rows, "at": timezone.now(), "changed": any(row["changed"] for row in rows)}
    return render(request, "review/preview.html", context)


def _decide(request: HttpRequest, entry: Entry) -> tuple[int, str]:
    """A status, and the reason if it was refused."""
    # A browser counts a line break as one character and sends two.
    form = DecisionForm(request.POST.dict() | {"comment": request.POST.get("comment", "").replace("\r\n", "\n")})
    if not form.is_valid():
        return 400, " ".join(str(error) for errors in form.errors.values() for error in errors)
    person, decision, comment = person_of(request), form.cleaned_data["decision"], form.cleaned_data["comment"]
    try:
        if decision in ("approve", "reject"):
            _unconnected(decisions.decide, person, entry, approve=decision == "approve", comment=comment)
        else:
            _unconnected(decisions.settle, person, entry, succeeded=decision == "succeeded", comment=comment)
    except NotAllowed as refusal:
        return 403, str(refusal)
    except decisions.TooLate as refusal:
        return 409, str(refusal)
    return 200, ""


def _entry(request: HttpRequest, call_id: str) -> Entry:
    tenants_own = Entry.objects.filter(tenant_id=person_of(request).tenant_id)
    if not (entry := _unconnected(reading.find, tenants_own, call_id)):
        raise _NoSuchCall
    return entry


def _case(request: HttpRequest, call_id: str) -> Case:
    entry = _entry(request, call_id)
    return Case(entry, person_of(request), _unconnected(routes.current_tool, entry))


def _unconnected(function: Callable[..., T], *args: Any, **kwargs: Any) -> T:
    """Gives this thread's connection back to the pool first: the function waits for other threads, or the network."""
    connection.close_if_unusable_or_obsolete()
    return function(*args, **kwargs)


def _counts(request: HttpRequest) -> dict[str, int]:
    person = person_of(request)
    return {"inbox": queues.inbox(person).count(), "unknown": queues.unknown(person).count()}


def _version(request: HttpRequest, content: object) -> str:
    return hashlib.sha256(repr([_counts(request), content]).encode()).hexdigest()[:16]


def _is_seen(request: HttpRequest, version: str) -> bool:
    return request.method == "GET" and request.headers.get("Reach-Seen") == version


def _render(request: HttpRequest, name: str, status: int = 200, **context: Any) -> HttpResponse:
    frame = {"counts": _counts(request), "environment_name": settings.REACH_ENVIRONMENT}
    return render(request, f"review/{name}.html", frame | context, status=status)
