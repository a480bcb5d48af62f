from ipaddress import ip_network

import pytest
from django.test import RequestFactory, override_settings

from reach_site.proxies import client_address, forwarded_scheme

pytestmark = pytest.mark.usefixtures("trusted")


@pytest.fixture
def trusted():
    with override_settings(REACH_TRUSTED_PROXIES=[ip_network("10.0.0.0/8")]):
        yield


@pytest.mark.parametrize(
    ("peer", "header", "expected"),
    [
        ("192.0.2.1", "192.0.2.9", "192.0.2.1"),
        ("10.0.0.1", "", "10.0.0.1"),
        ("10.0.0.1", "192.0.2.9, 192.0.2.1", "192.0.2.1"),
        ("10.0.0.1", "192.0.2.9, 192.0.2.1, 10.0.0.2", "192.0.2.1"),
        ("10.0.0.1", "192.0.2.1:5123", "192.0.2.1"),
        ("10.0.0.1", "[2001:db8::1]:5123", "2001:db8::1"),
        ("10.0.0.1", "2001:db8::1", "2001:db8::1"),
        ("10.0.0.1", "192.0.2.9, unknown", "10.0.0.1"),
        ("::ffff:10.0.0.1", "::ffff:192.0.2.1", "192.0.2.1"),
    ],
)
def test_the_client_is_the_last_hop_that_is_no_trusted_proxy(peer, header, expected):
    assert client_address(RequestFactory().get("/", REMOTE_ADDR=peer, HTTP_X_FORWARDED_FOR=header)) == expected


@pytest.mark.parametrize(("peer", "secure"), [("10.0.0.1", True), ("192.0.2.1", False)])
def test_only_a_trusted_proxy_can_say_that_a_request_was_secure(peer, secure):
    request = RequestFactory().get("/", REMOTE_ADDR=peer, HTTP_X_FORWARDED_PROTO="https")

    assert forwarded_scheme(lambda request: request.is_secure())(request) is secure
