"""One sign-in page, for the admin and for reviewers."""

import math
import threading
from typing import Any

from django.conf import settings
from django.contrib import admin
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.views import LoginView, redirect_to_login
from django.db import connection
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from django_ratelimit.core import get_usage
from unfold.widgets import INPUT_CLASSES

from registry.admin.base import person_of
from registry.models import Account

REVIEW_URL = "/review/"

# Guesses sent all at once would otherwise all be checked before the first is counted.
_one_at_a_time = threading.Lock()


class SignInForm(AuthenticationForm):
    error_messages = AuthenticationForm.error_messages | {"invalid_login": _("The user name or password is wrong.")}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["username"].label = _("User name")
        for field in self.fields.values():
            field.widget.attrs["class"] = " ".join(INPUT_CLASSES)

    def confirm_login_allowed(self, user: Any) -> None:
        if user.is_agent:
            raise self.get_invalid_login_error()
        super().confirm_login_allowed(user)


class SignInView(LoginView):
    form_class = SignInForm
    template_name = "admin/sign_in.html"

    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        name = str(SignInForm.base_fields["username"].to_python(request.POST.get("username", "")))
        # On PostgreSQL this gives the connection back, so a queue of guesses cannot empty the pool.
        connection.close_if_unusable_or_obsolete()
        with _one_at_a_time:
            if full := [usage for usage in self._failures(name) if usage["count"] >= usage["limit"]]:
                return self._too_many(name, max(usage["time_left"] for usage in full))
            form = self.get_form()
            if not form.is_valid():
                self._failures(name, increment=True)
                return self.form_invalid(form)
        return self.form_valid(form)

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        company_url = reverse("sso", query={"next": self.get_redirect_url()}) if settings.REACH_OIDC_ISSUER else ""
        ours = {"title": _("Sign in"), "company_url": company_url, "can_reset": bool(settings.REACH_EMAIL_URL)}
        return super().get_context_data(**kwargs) | admin.site.each_context(self.request) | ours

    def get_success_url(self) -> str:
        return landing_page(person_of(self.request), self.get_redirect_url())

    def _failures(self, name: str, increment: bool = False) -> list[dict[str, Any]]:
        keys = {"failed sign-ins from": "ip", "failed sign-ins as": lambda group, request: name.casefold()}
        rate = settings.REACH_FAILED_LOGIN_RATE
        return [get_usage(self.request, group, key=key, rate=rate, increment=increment) for group, key in keys.items()]

    def _too_many(self, name: str, seconds: float) -> HttpResponse:
        context = self.get_context_data(
            form=SignInForm(initial={"username": name}), minutes=math.ceil(seconds / 60) or 1
        )
        return self.render_to_response(context, status=429, headers={"Retry-After": str(max(1, math.ceil(seconds)))})


def landing_page(person: Account, wanted: str) -> str:
    home = reverse("admin:index")
    if person.is_staff:
        return wanted or home
    return wanted if wanted and not wanted.startswith(home) else REVIEW_URL


def admin_login(request: HttpRequest) -> HttpResponse:
    """Where Django sends whoever may not see the admin."""
    if request.user.is_authenticated and not request.user.is_staff:
        return redirect(REVIEW_URL)
    return redirect_to_login(request.GET.get("next", reverse("admin:index")))
