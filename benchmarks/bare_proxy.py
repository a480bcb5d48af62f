"""The ceiling: the product's own server, framework and client, passing a call on and doing nothing else."""

import sys
import threading
from typing import Any

import httpx
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.urls import path
from granian import Granian
from granian.constants import Interfaces

THREADS = 32
urlpatterns: list[Any] = []
_this_thread = threading.local()


def application() -> Any:
    settings.configure(
        ROOT_URLCONF=sys.modules[__name__],
        ALLOWED_HOSTS=["127.0.0.1"],
        MIDDLEWARE=["django.middleware.common.CommonMiddleware"],  # for Content-Length
        REST_FRAMEWORK={
            "DEFAULT_AUTHENTICATION_CLASSES": [],
            "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
            "UNAUTHENTICATED_USER": None,
        },
    )
    # DRF reads the settings as it is imported.
    from rest_framework.decorators import api_view
    from rest_framework.response import Response

    @api_view(["POST"])
    def execute(request: Any) -> Response:
        given = request.data["arguments"]
        reply = _client().get(f"{sys.argv[2]}/stock/{given['sku']}?quantity={given['quantity']}")
        return Response({"status": "ok", "data": reply.json()})

    urlpatterns.append(path("reach/execute", execute))
    return get_wsgi_application()


def _client() -> httpx.Client:
    if not hasattr(_this_thread, "client"):
        # It only speaks plain HTTP, and would load every root certificate once for each thread.
        _this_thread.client = httpx.Client(trust_env=False, verify=False)
    return _this_thread.client


if __name__ == "__main__":
    Granian(
        "bare_proxy",
        "127.0.0.1",
        int(sys.argv[1]),
        interface=Interfaces.WSGI,
        blocking_threads=THREADS,
        log_enabled=False,
    ).serve(target_loader=application, wrap_loader=False)
