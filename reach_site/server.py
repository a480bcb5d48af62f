"""Runs the web processes, with a background worker beside them."""

import copy
import gc
import os
import socket
import time
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from typing import Any

from django.conf import settings
from django.core.management import CommandError
from django.db import connection
from django.utils.translation import gettext as _
from granian import Granian
from granian.constants import HTTPModes, Interfaces
from granian.log import LogLevels

from gateway.observing import metrics
from reach_site import probes, worker

CONNECTIONS = 2048
DRAIN_SECONDS = 60
RESPAWN_SECONDS = 0.2


def claim_address(host: str, port: int) -> str:
    """Checks that the port is free, and returns the address at which people will find the server."""
    _claim_port(host, port)
    if not os.environ.get("REACH_PUBLIC_URL"):
        name = "127.0.0.1" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        settings.REACH_PUBLIC_URL = os.environ["REACH_PUBLIC_URL"] = f"http://{name}:{port}"
        settings.ALLOWED_HOSTS.append(name)
    return str(settings.REACH_PUBLIC_URL)


def serve(host: str, port: int, workers: int, *, with_worker: bool = True) -> None:
    """Returns after SIGTERM or SIGINT, once the calls in flight have been answered."""
    _disconnect()
    # Loaded before the fork and then left alone by the collector, this memory is shared by all of the processes.
    import_module("reach_site.wsgi")
    if settings.REACH_TRACING:
        import_module("gateway.observing.tracing")
    gc.freeze()
    with _metrics_folder(host, port), worker.supervised(DRAIN_SECONDS) if with_worker else nullcontext():
        _serve_web(host, port, workers)


def work_alone(host: str, port: int | None) -> None:
    if port is None:
        return worker.work()
    _claim_port(host, port)
    with _metrics_folder(host, port):
        probes.start(host, port)
        return worker.work()


def _claim_port(host: str, port: int) -> None:
    try:
        # Granian shares its port, so a second server would start without complaint and get half of the calls.
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except (OSError, OverflowError) as error:
        raise CommandError(
            _("Cannot listen on %(host)s:%(port)s: %(reason)s") % {"host": host, "port": port, "reason": error}
        ) from error


def _metrics_folder(host: str, port: int) -> AbstractContextManager[None]:
    """Named after the address, since servers may share a home, and a killed one's folder is emptied by the next."""
    return metrics.shared_through(settings.REACH_HOME / "run" / "metrics" / f"{socket.gethostname()}-{host}-{port}")


class _Persistent(Granian):  # type: ignore[misc, valid-type]
    """Granian exits if a process dies twice in five seconds, taking it for one that cannot load. Ours has loaded."""

    def _respawn_workers(self, *args: Any, **kwargs: Any) -> None:
        time.sleep(RESPAWN_SECONDS)
        super()._respawn_workers(*args, **kwargs)
        self.respawned_wrks.clear()


def _serve_web(host: str, port: int, workers: int) -> None:
    _Persistent(
        "reach_site.wsgi:application",
        address=host,
        port=port,
        interface=Interfaces.WSGI,
        http=HTTPModes.http1,
        websockets=False,
        workers=workers,
        blocking_threads=settings.REACH_THREADS,
        backlog=CONNECTIONS,
        backpressure=CONNECTIONS,
        respawn_failed_workers=True,
        workers_kill_timeout=DRAIN_SECONDS,
        log_level=LogLevels.error,
        log_dictconfig=copy.deepcopy(settings.LOGGING),
    ).serve(target_loader=_load_application, wrap_loader=False)


def _load_application() -> Any:
    from reach_site.wsgi import application

    worker.end_with_parent()
    return application


def _disconnect() -> None:
    """A forked child must not share its parent's connections."""
    connection.close()
    if hasattr(connection, "close_pool"):
        connection.close_pool()
