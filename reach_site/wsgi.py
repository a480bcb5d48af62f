import os
from collections.abc import Iterable
from typing import Any

from django.core.signals import request_started
from django.core.wsgi import get_wsgi_application
from django.db import close_old_connections, reset_queries

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "reach_site.settings")
_django = get_wsgi_application()
# Connections are looked after when a request ends, and queries are not logged.
request_started.disconnect(close_old_connections)
request_started.disconnect(reset_queries)


def application(environ: Any, start_response: Any) -> Iterable[bytes]:
    response: Any = _django(environ, start_response)
    if response.streaming:
        return response
    # Granian sends a list at once, but passes anything else between threads piece by piece.
    response.close()
    return [response.content]
