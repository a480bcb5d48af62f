import pytest

from gateway.caller import Caller
from gateway.egress.deadline import Deadline
from gateway.runners.base import Attempt
from gateway.runners.http import HttpRunner
from registry import encryption
from registry.catalog import LiveService
from registry.definitions import ServiceDefinition
from registry.definitions.endpoints import Endpoint


@pytest.fixture
def http_runner(upstream):
    """Makes a runner on the upstream, with no registry behind it."""

    def make(route="GET /things", endpoint=None, **service):
        definition = ServiceDefinition.parse({"name": "shop", "base_url": upstream.url, "internal": True} | service)
        secret = encryption.encrypt((definition.auth and definition.auth.secret) or "")
        method, url = route.split(" ")
        target = Endpoint.parse({"method": method, "url": url, **(endpoint or {})})
        return HttpRunner(target, LiveService(1, 1, definition, secret))

    return make


@pytest.fixture
def send_once():
    def send(runner, arguments=None, is_write=False):
        attempt = Attempt("call-1", Caller(None, request_id="request-1"), Deadline.after(10), is_write)
        return runner.prepare(arguments or {}).send(attempt)

    return send
