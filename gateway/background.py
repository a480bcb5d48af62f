"""Celery only wakes a worker. What there is to do is in the database, and a sweep finds whatever a lost task left."""

import logging
from functools import cache
from typing import TYPE_CHECKING, Any

from django.conf import settings

if TYPE_CHECKING:
    from celery import Celery

logger = logging.getLogger(__name__)


def wake(task: str, *arguments: Any) -> None:
    try:
        app().send_task(task, arguments, retry=False)
    except Exception as error:  # each broker has errors of its own
        logger.warning("The task %s could not be queued, and is left to the sweep: %s", task, error)


@cache
def app() -> "Celery":
    from celery import Celery  # most web processes never queue a task

    celery = Celery("reach")
    celery.conf.update(
        _broker(),
        task_ignore_result=True,
        task_default_queue="reach",
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
        worker_redirect_stdouts=False,
        # No limit: a worker that has fetched its fill would leave approved calls waiting behind slow ones.
        worker_prefetch_multiplier=0,
    )
    return celery


def _broker() -> dict[str, Any]:
    if settings.REDIS_URL:
        options: dict[str, Any] = {"global_keyprefix": "reach:", "socket_connect_timeout": 2, "max_retries": 0}
        return {"broker_url": settings.REDIS_URL, "broker_transport_options": options}
    queue, control = (settings.REACH_HOME / "run" / name for name in ("queue", "queue-control"))
    queue.mkdir(parents=True, exist_ok=True)
    folders = {"data_folder_in": str(queue), "data_folder_out": str(queue), "control_folder": str(control)}
    options = folders | {"polling_interval": 0.1}
    # Kombu warns of a broker with no host, though this one uses none.
    return {
        "broker_transport": "gateway.file_queue:Transport",
        "broker_url": "filesystem://localhost",
        "broker_transport_options": options,
    }
