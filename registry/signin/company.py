"""The two pages of company sign-in: to the provider, and back."""

import logging
from typing import Any

from django.conf import settings
from django.contrib import auth, messages
from django.contrib.auth.views import redirect_to_login
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from registry.admin.signin import landing_page
from registry.errors import Invalid, NotAllowed
from registry.signin import admission, provider

logger = logging.getLogger(__name__)

WANTED = "after sign-in"


@never_cache
@require_GET
def begin(request: HttpRequest) -> HttpResponse:
    _must_be_on()
    wanted = request.GET.get("next", "")
    request.session[WANTED] = wanted if url_has_allowed_host_and_scheme(wanted, None) else ""
    try:
        return provider.send_there(request)
    except provider.Failed as error:
        return _refuse(request, _("The sign-in service cannot be reached. Try again later."), error)


@never_cache
@require_GET
def finish(request: HttpRequest) -> HttpResponse:
    _must_be_on()
    try:
        person = admission.admit(provider.claims_of(request))
    except provider.Failed as error:
        return _refuse(request, _("Company sign-in was cancelled, took too long or failed. Try again."), error)
    except Invalid as error:
        return _refuse(request, _("Your account could not be set up: %s") % error, error)
    except NotAllowed as error:
        return _refuse(request, str(error), error)
    wanted = request.session.pop(WANTED, "")
    auth.login(request, person, "django.contrib.auth.backends.ModelBackend")
    return HttpResponseRedirect(landing_page(person, wanted))


def _must_be_on() -> None:
    if not settings.REACH_OIDC_ISSUER:
        raise Http404


def _refuse(request: HttpRequest, sentence: str, cause: Any) -> HttpResponse:
    logger.warning("Company sign-in failed: %s", cause)
    messages.error(request, sentence)
    return redirect_to_login(request.session.pop(WANTED, ""))
