"""`reach demo` as a process, with a key of each kind."""

import contextlib
import re
import socket
from functools import cached_property

from tests.support.processes import Install


class Demo(Install):
    @cached_property
    def agent_key(self):
        return re.search(r"reach_agent_\w+", self.log)[0]

    @cached_property
    def reviewer_key(self):
        return self.run("create_key", "--user", "demo-reviewer").stdout.strip()

    @cached_property
    def operator_key(self):
        return self.run("create_key", "--user", "demo-operator").stdout.strip()


@contextlib.contextmanager
def loopback_only(monkeypatch):
    """So that a client's default address can never reach a real provider, directly or through a proxy."""
    look_up = socket.getaddrinfo

    def checked(host, *args, **kwargs):
        assert host in ("127.0.0.1", b"127.0.0.1"), f"A test asked for {host}."
        return look_up(host, *args, **kwargs)

    with monkeypatch.context() as patch:
        patch.setattr(socket, "getaddrinfo", checked)
        for name in ("no_proxy", "NO_PROXY"):
            patch.setenv(name, "*")
        yield
