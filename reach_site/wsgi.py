import os
from collections.abc import Iterable
from typing import Any

from django.core.wsgi import get_wsgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "reach_site.settings")
_django = get_wsgi_application()


def application(environ: Any, start_response: Any) -> Iterable[bytes]:
    response: Any = _django(environ, start_response)
    if response.streaming:
        return response
    # Granian sends a list at once, but passes anything else between threads piece by piece.
    response.close()
    return [response.content]
