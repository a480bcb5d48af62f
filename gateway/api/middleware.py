from collections.abc import Callable

from django.http import HttpRequest, HttpResponse
from django.urls import get_resolver
from django.utils import translation

from gateway.api.urls import PREFIXES


def api_shortcut(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    """Goes first, and answers API requests without the sessions, CSRF checks and translations that pages need."""
    resolver = get_resolver("gateway.api.urls")

    def middleware(request: HttpRequest) -> HttpResponse:
        if not request.path_info.startswith(PREFIXES):
            return get_response(request)
        # Programs get English, whatever the default is and whichever page this thread served last.
        if translation.get_language() != "en":
            translation.activate("en")
        match = resolver.resolve(request.path_info)
        response: HttpResponse = match.func(request, *match.args, **match.kwargs).render()
        response["Content-Length"] = len(response.content)
        return response

    return middleware
