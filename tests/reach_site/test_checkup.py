from ipaddress import ip_network

import pytest
from django.conf import settings
from django.test import override_settings

from audit.chain import sealing
from reach_site.checkup import configuration, services
from reach_site.checkup.findings import Problem, Risk
from tests.support.databases import POSTGRES_URL
from tests.support.mail import mail_server
from tests.support.openid import Provider
from tests.support.processes import Install, free_port

HTTPS = {"REACH_PUBLIC_URL": "https://reach.example.com"}


def named(check, **changes):
    with override_settings(**changes):
        return [(type(finding), finding.subject) for finding in check()]


@pytest.mark.parametrize(
    ("check", "changes", "expected"),
    [
        (configuration.address, HTTPS | {"REACH_TRUSTED_PROXIES": [ip_network("10.0.0.0/8")]}, None),
        (configuration.address, HTTPS, "REACH_TRUSTED_PROXIES"),
        (configuration.address, HTTPS | {"REACH_TRUSTED_PROXIES": [ip_network("::/0")]}, "REACH_TRUSTED_PROXIES"),
        (configuration.address, {"REACH_PUBLIC_URL": "http://reach.example.com"}, "REACH_PUBLIC_URL"),
        (configuration.keys, {"DATABASE_URL": "", "REACH_AUDIT_KEYS": ["short"]}, "REACH_AUDIT_KEYS"),
        (configuration.spelling, {"REACH_FAILED_KEY_RATE": "30 a minute"}, "REACH_FAILED_KEY_RATE"),
        (configuration.egress, {"REACH_CA_FILE": "/no/such/file"}, "REACH_CA_FILE"),
        (configuration.egress, {"REACH_PROXY": "proxy:3128"}, "REACH_PROXY"),
    ],
)
def test_a_bad_setting_is_named(check, changes, expected):
    assert named(check, **changes) == ([(Problem, expected)] if expected else [])


def test_servers_that_answer_pass_and_one_that_does_not_is_named(redis_url, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    mail = {"REACH_EMAIL_URL": "on", "EMAIL_BACKEND": "django.core.mail.backends.smtp.EmailBackend"}
    with mail_server() as mailbox:
        port = int(mailbox.url.split(":")[2].split("?")[0])
        assert named(services.mail_server, EMAIL_HOST="127.0.0.1", EMAIL_PORT=port, **mail) == []
    assert named(services.mail_server, EMAIL_HOST="127.0.0.1", EMAIL_PORT=port, **mail) == [
        (Problem, "REACH_EMAIL_URL")
    ]
    assert named(services.redis, REDIS_URL=redis_url) == []
    with Provider() as provider:
        given = {"REACH_OIDC_ISSUER": provider.url, "REACH_OIDC_GROUPS": {"it": {"roles": ["boss"]}}}
        subjects = [subject for _, subject in named(services.company_sign_in, **given)]
    assert subjects == ["REACH_OIDC_CLIENT_ID", "REACH_OIDC_ISSUER", "REACH_OIDC_GROUPS"]


def test_the_database_shows_a_missing_worker_an_unfinished_rotation_and_wrong_keys(world, monkeypatch):
    monkeypatch.setattr(services, "MAX_UNSEALED_SECONDS", 0)
    rotating = named(services.database, REACH_ENCRYPTION_KEYS=["new", *settings.REACH_ENCRYPTION_KEYS])
    sealing.seal()
    wrong = named(services.database, REACH_AUDIT_KEYS=["another"])

    assert {(Risk, "REACH_ENCRYPTION_KEYS"), (Risk, "Worker")} <= set(rotating)
    # The tests' PostgreSQL runs without fsync.
    assert wrong == [(Problem, "Keys"), *([(Problem, "DATABASE_URL")] if POSTGRES_URL else [])]


def test_the_command_names_every_fault_at_once_and_no_password(tmp_path):
    closed = f"user:hunter2@127.0.0.1:{free_port()}"
    faults = {"DATABASE_URL": f"postgres://{closed}/reach", "REDIS_URL": f"redis://{closed}", "REACH_AUDIT_KEY": "x"}
    with Install(REACH_HOME=str(tmp_path), **faults) as install:
        done = install.run("check_deployment", check=False)

    assert done.returncode and "Problems: 3." in done.stderr and "hunter2" not in done.stdout + done.stderr
    assert all(f"[problem] {name}: " in done.stdout for name in faults) and "mean REACH_AUDIT_KEYS?" in done.stdout
