"""Creating and revoking keys, for agents' pages and people's own."""

from datetime import timedelta
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django.views.decorators.debug import sensitive_variables

from registry.actions.keys import create_key, revoke_key
from registry.admin import fields
from registry.admin.base import actor_of, attempt
from registry.admin.frame import framed
from registry.models import Account, Key


class KeyForm(forms.Form):
    days = fields.Choice(
        _("Expires"),
        choices=[
            ("7", _("In 7 days")),
            ("30", _("In 30 days")),
            ("90", _("In 90 days")),
            ("365", _("In a year")),
            ("", _("Never")),
        ],
    )
    kind = fields.Choice(
        _("Used for"), choices=[("", _("Calling tools")), (Key.Kind.CONFIRM, _("Relaying end users' confirmations"))]
    )


class RevokeForm(forms.Form):
    revoke = forms.IntegerField()


def card(holder: Account, action: str) -> dict[str, Any]:
    """The context of admin/keys/card.html."""
    return {
        "holder": holder,
        "keys": holder.keys.all(),
        "keys_action": action,
        "key_form": KeyForm(initial={"days": "90"}),
        "now": timezone.now(),
    }


@sensitive_variables()
def change(request: HttpRequest, holder: Account, back: str, **context: Any) -> HttpResponse:
    """A new key goes into this one response and nowhere else: a redirect would have to keep it somewhere."""
    if request.method != "POST":
        return redirect(back)
    if "revoke" in request.POST:
        form: forms.Form = RevokeForm(request.POST)
        attempt(form, lambda: _revoke(request, get_object_or_404(holder.keys, pk=form.cleaned_data["revoke"])))
    else:
        form = KeyForm(request.POST)
        if key := attempt(form, lambda: _create(request, holder, **form.cleaned_data)):
            kind = form.cleaned_data["kind"] or (Key.Kind.AGENT if holder.is_agent else Key.Kind.PERSON)
            shown = {"key": key, "kind": kind, "back": back, "address": settings.REACH_PUBLIC_URL}
            return framed(request, "admin/keys/new.html", _("New key"), **shown, **context)
    for errors in form.errors.values():
        messages.error(request, " ".join(map(str, errors)))
    return redirect(back)


def _create(request: HttpRequest, holder: Account, days: str, kind: str) -> str:
    expires_at = timezone.now() + timedelta(days=int(days)) if days else None
    return create_key(actor_of(request), holder, confirm=kind == Key.Kind.CONFIRM, expires_at=expires_at)


def _revoke(request: HttpRequest, key: Key) -> None:
    revoke_key(actor_of(request), key)
    messages.success(request, _("The key %s was revoked.") % key)
