"""Log formats. Both carry the request id, and hide whatever has the form of a credential."""

import json
import logging
import re
from datetime import UTC, datetime
from functools import cache
from typing import Any

from django.conf import settings

from gateway.observing.requests import current_id

HIDDEN = "***"
# Hiding a shorter one would garble ordinary words.
MIN_SECRET_CHARS = 8
# The group is what stays.
_CREDENTIALS = [
    re.compile(r"(reach_(?:agent|confirm|person)_[0-9a-f]{6})[0-9a-f]+"),
    re.compile(r"(\b(?:Bearer|Basic) )[\w.~+/=-]{8,}"),
    re.compile(r"(://)[^\s/]+(?=@)"),
    re.compile(r"([?&][\w.-]{1,64}=)[^\s&'\"]+"),
    re.compile(r"(/password/reset/\w+/)[\w-]+"),
]


class TextFormatter(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")

    def formatMessage(self, record: logging.LogRecord) -> str:
        pairs = (f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in _fields(record).items())
        return " ".join([super().formatMessage(record), *pairs])

    def format(self, record: logging.LogRecord) -> str:
        return redacted(super().format(record))


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            "process": record.process,
            **_fields(record),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps({name: redacted(value) if isinstance(value, str) else value for name, value in line.items()})


def redacted(text: str) -> str:
    for secret in _own_secrets():
        text = text.replace(secret, HIDDEN)
    for pattern in _CREDENTIALS:
        text = pattern.sub(rf"\1{HIDDEN}", text)
    return text


def _fields(record: logging.LogRecord) -> dict[str, Any]:
    fields = {"request_id": current_id.get(), **getattr(record, "fields", {})}
    return {name: value for name, value in fields.items() if value != ""}


@cache
def _own_secrets() -> list[str]:
    secrets = [
        *settings.REACH_ENCRYPTION_KEYS,
        *settings.REACH_AUDIT_KEYS,
        settings.SECRET_KEY,
        settings.REACH_METRICS_TOKEN,
        settings.REACH_OIDC_CLIENT_SECRET,
        settings.REACH_EMBEDDING_KEY,
        settings.REACH_ROUTER_KEY,
    ]
    return [secret for secret in secrets if len(secret) >= MIN_SECRET_CHARS]
