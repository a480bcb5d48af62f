"""Whole results that were too large to show, in Django's storage."""

import json
import logging
import uuid
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import storages
from django.utils import timezone

from audit import database
from gateway.call import Call
from gateway.caller import Caller
from gateway.models import StoredResult

logger = logging.getLogger(__name__)

PRUNED_AT_ONCE = 1000


class NoSuchResult(Exception):
    pass


def keep(call: Call, text: str) -> str | None:
    """The result's id. None if it could not be stored, which must not cost the caller the part that it can have."""
    row = StoredResult(
        id=uuid.uuid4().hex,
        agent_id=call.caller.agent.id,
        user_id=call.caller.user_id,
        tool_id=call.tool.id,
        service_id=call.tool.service_id,
        expires_at=timezone.now() + timedelta(seconds=settings.REACH_RESULT_SECONDS),
    )
    try:
        # The row goes first: a file with no row would never be pruned.
        database.writes(row.save)(force_insert=True)
        storages["results"].save(row.path, ContentFile(text.encode(errors="backslashreplace")))
    except Exception:  # each storage backend has errors of its own
        logger.exception("A large result could not be stored")
        return None
    return row.id


def load(caller: Caller, result_id: str) -> Any:
    """Raises NoSuchResult, also for one that is another's, has expired, or is of a tool that the caller has lost."""
    own = StoredResult.objects.filter(agent_id=caller.agent.id, user_id=caller.user_id, expires_at__gt=timezone.now())
    row = database.reads(own.filter(pk=result_id).first)() if result_id.isalnum() else None
    if not row or not caller.agent.has_grant(row.tool_id, row.service_id):
        raise NoSuchResult
    try:
        with storages["results"].open(row.path) as file:
            return json.load(file)
    except FileNotFoundError:
        raise NoSuchResult from None


def prune() -> None:
    expired = StoredResult.objects.filter(expires_at__lte=timezone.now())
    while rows := database.reads(list)(expired[:PRUNED_AT_ONCE]):
        for row in rows:
            storages["results"].delete(row.path)
        database.writes(StoredResult.objects.filter(pk__in=[row.pk for row in rows]).delete)()
