"""Checks that need only the settings."""

import difflib
import os
import re
from urllib.parse import urlsplit

from django.conf import settings
from django.core.files.storage import FileSystemStorage, storages
from django.utils.translation import gettext as _

from gateway.egress import lines
from reach_site import settings as source
from reach_site.checkup.findings import Findings, Problem, Risk

MIN_KEY_CHARS = 32
KEY_FILES = {"REACH_SECRET_KEY": "secret", "REACH_ENCRYPTION_KEYS": "encryption", "REACH_AUDIT_KEYS": "audit"}
LOOPBACK = ("127.0.0.1", "localhost", "::1")


def spelling() -> Findings:
    for name in sorted(name for name in os.environ if name.startswith("REACH_") and name not in source.env.names):
        if nearest := difflib.get_close_matches(name, source.env.names, 1, 0.85):
            yield Problem(name, _("There is no such setting. Did you mean %s?") % nearest[0])
    for name in ("REACH_FAILED_KEY_RATE", "REACH_FAILED_LOGIN_RATE"):
        if not re.fullmatch(r"[1-9]\d*/([1-9]\d*)?[smhd]", getattr(settings, name)):
            yield Problem(name, _("Write a rate such as 30/m or 10/5m."))


def keys() -> Findings:
    newest = {
        "REACH_SECRET_KEY": settings.SECRET_KEY,
        "REACH_ENCRYPTION_KEYS": settings.REACH_ENCRYPTION_KEYS[0],
        "REACH_AUDIT_KEYS": settings.REACH_AUDIT_KEYS[0],
    }
    for name, key in (newest | {"REACH_METRICS_TOKEN": settings.REACH_METRICS_TOKEN}).items():
        if 0 < len(key) < MIN_KEY_CHARS:
            yield Problem(name, _("It is short enough to guess. Make one with: openssl rand -hex 32"))
    if generated := [name for name in newest if not os.environ.get(name)]:
        if settings.DATABASE_URL:
            yield Risk(", ".join(generated), _("Not set, so only this home has them, and no other node can start."))
        files = [settings.REACH_HOME / "keys" / KEY_FILES[name] for name in generated]
        if any(path.stat().st_mode & 0o077 for path in files):
            yield Problem(
                "REACH_HOME", _("Other users of this machine can read files in keys/. Run chmod 600 on them.")
            )


def address() -> Findings:
    public = urlsplit(settings.REACH_PUBLIC_URL)
    if public.scheme == "https":
        if not settings.REACH_TRUSTED_PROXIES:
            sentence = _(
                "Not set, so all clients count as the proxy, and one who guesses passwords locks everyone out."
            )
            yield Problem("REACH_TRUSTED_PROXIES", sentence)
    elif public.hostname in LOOPBACK:
        yield Risk("REACH_PUBLIC_URL", _("Links in notifications and e-mail will open only on this machine."))
    else:
        yield Problem("REACH_PUBLIC_URL", _("Without https, keys and passwords cross the network in the clear."))
    if any(network.prefixlen == 0 for network in settings.REACH_TRUSTED_PROXIES):
        yield Problem("REACH_TRUSTED_PROXIES", _("It trusts every address, so a client can claim any."))


def sharing() -> Findings:
    if settings.DATABASE_URL and not settings.REDIS_URL:
        yield Risk("REDIS_URL", _("Not set, so only a worker with the same home is woken, and limits cost commits."))
    if settings.DATABASE_URL and isinstance(storages["results"], FileSystemStorage):
        yield Risk("REACH_RESULT_STORAGE", _("It is a folder, which every node must share."))


def egress() -> Findings:
    try:
        lines.check_settings()
    except lines.Misconfigured as error:
        yield Problem(error.setting, _("It cannot be used, so calls that need it fail."))


def tracing() -> Findings:
    if settings.REACH_TRACES_URL and not settings.REACH_TRACING:
        yield Risk("OTEL_EXPORTER_OTLP_ENDPOINT", _("No spans are sent, because the extra “tracing” is not installed."))


CHECKS = (spelling, keys, address, sharing, egress, tracing)
