"""The address guard, for a library that opens its own sockets."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from ipaddress import ip_address
from typing import Any

from gateway.egress import guard


@dataclass
class _Fence:
    internal: bool
    refusal: str | None = None


_current: ContextVar[_Fence | None] = ContextVar("fence", default=None)


@contextmanager
def guarded(*, internal: bool) -> Iterator[None]:
    """Judges each address as it is dialled, so a name cannot resolve differently after a check.

    Raises AddressRefused at the end, even if the library swallowed the failure.
    """
    _install()
    fence = _Fence(internal)
    token = _current.set(fence)
    try:
        yield
    finally:
        _current.reset(token)
        if fence.refusal:
            raise guard.AddressRefused(fence.refusal)


@contextmanager
def lifted() -> Iterator[None]:
    token = _current.set(None)
    try:
        yield
    finally:
        _current.reset(token)


@cache
def _install() -> None:
    # A hook cannot be removed, so only a process that needs one gets it.
    sys.addaudithook(_on_event)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "socket.connect" and (fence := _current.get()) and (reason := _refusal(arguments[1], fence.internal)):
        fence.refusal = reason
        raise PermissionError(reason)


def _refusal(target: Any, internal: bool) -> str | None:
    try:
        return guard.refusal(ip_address(target[0].partition("%")[0]), internal=internal)
    except (ValueError, AttributeError, IndexError):  # a local socket, or a name that has not been resolved
        return None if internal else "private"
