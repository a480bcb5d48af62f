"""Checks that use the database and the other servers named in the settings."""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.conf import settings
from django.core import mail
from django.core.files.base import ContentFile
from django.core.files.storage import storages
from django.db import connection
from django.utils.translation import gettext as _

from audit import signatures
from audit.chain import links, sealing
from gateway.observing.logs import redacted
from reach_site.checkup.findings import Findings, Problem, Risk
from registry import keyring, rotation
from registry.errors import Invalid
from registry.management.base import prepare_database
from registry.signin import admission, provider

# A running worker seals several times in this long.
MAX_UNSEALED_SECONDS = 15
# A running call is given up for dead five seconds after its deadline, by any node's clock.
MAX_CLOCK_SECONDS = 2


def database() -> Findings:
    with _trying("DATABASE_URL") as failures:
        prepare_database()
    yield from failures
    if not failures:
        for check in (_stored_keys, _postgres, _worker, _results):
            yield from check()


def redis() -> Findings:
    if not settings.REDIS_URL:
        return
    from redis import Redis, ResponseError

    memory = {}
    with _trying("REDIS_URL") as failures:
        client = Redis.from_url(settings.REDIS_URL, socket_timeout=5, socket_connect_timeout=5)
        client.eval("return 1", 0)
        with suppress(ResponseError):  # some hosted servers refuse INFO
            memory = dict(client.info("memory"))
    yield from failures
    if memory.get("maxmemory") and memory.get("maxmemory_policy") != "noeviction":
        yield Risk("REDIS_URL", _("This Redis evicts keys when it is full, which would lift limits. Use noeviction."))


def company_sign_in() -> Findings:
    if not settings.REACH_OIDC_ISSUER:
        return
    if not settings.REACH_OIDC_CLIENT_ID:
        yield Problem("REACH_OIDC_CLIENT_ID", _("Not set."))
    if not settings.REACH_OIDC_ISSUER.startswith("https://"):
        yield Problem("REACH_OIDC_ISSUER", _("Without https, anyone on the network can pose as the provider."))
    try:
        if not any(grant.roles for grant in admission.mapping().values()):
            yield Problem("REACH_OIDC_GROUPS", _("No group has a role, so nobody can sign in."))
    except Invalid as error:
        yield Problem("REACH_OIDC_GROUPS", str(error))
    with _trying("REACH_OIDC_ISSUER") as failures:
        provider.probe()
    yield from failures


def mail_server() -> Findings:
    if settings.REACH_EMAIL_URL:
        with _trying("REACH_EMAIL_URL") as failures, mail.get_connection():
            pass
        yield from failures


def _stored_keys() -> Findings:
    try:
        keyring.check()
    except keyring.WrongKeys as error:
        yield Problem(_("Keys"), str(error))
        return
    report = rotation.reencrypt(dry_run=True)
    if report.unreadable:
        yield Problem("REACH_ENCRYPTION_KEYS", _("No key can read some values in: %s") % ", ".join(report.unreadable))
    if report.moved:
        yield Risk("REACH_ENCRYPTION_KEYS", _("Some values still need an older key. Run: reach reencrypt"))
    for table, model in links.TABLES.items():
        row = model._default_manager.order_by("pk").values().first()
        if row and row["signature"] not in (signatures.sign(table, row, key) for key in settings.REACH_AUDIT_KEYS):
            yield Problem("REACH_AUDIT_KEYS", _("No key verifies the oldest row of %s. Was a key dropped?") % table)


def _postgres() -> Findings:
    if connection.vendor != "postgresql":
        return
    with connection.cursor() as cursor:
        before = time.time()
        cursor.execute(
            "SELECT extract(epoch FROM clock_timestamp()), current_setting('fsync'),"
            " current_setting('synchronous_commit')"
        )
        clock, *durability = cursor.fetchone()
    if not before - MAX_CLOCK_SECONDS < clock < time.time() + MAX_CLOCK_SECONDS:
        yield Problem(_("Clock"), _("This machine and the database disagree on the time. Run NTP on every node."))
    if "off" in durability:
        yield Problem("DATABASE_URL", _("With fsync or synchronous_commit off, a crash can make a write run twice."))


def _worker() -> Findings:
    if (seconds := sealing.unsealed_seconds()) > MAX_UNSEALED_SECONDS:
        yield Risk(_("Worker"), _("None seems to be running: audit rows have been unsealed for %d seconds.") % seconds)


def _results() -> Findings:
    with _trying("REACH_RESULT_STORAGE") as failures:
        storage = storages["results"]
        name = storage.save(f"check-{uuid.uuid4().hex}.json", ContentFile(b"{}"))
        storage.open(name).close()
        storage.delete(name)
    yield from failures


@contextmanager
def _trying(subject: str) -> Iterator[list[Problem]]:
    failures: list[Problem] = []
    try:
        yield failures
    except Exception as error:  # each client has errors of its own
        failures.append(Problem(subject, " ".join(redacted(str(error) or type(error).__name__).split())))


CHECKS = (database, redis, company_sign_in, mail_server)
