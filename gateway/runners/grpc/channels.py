"""Connected channels to checked addresses. Until one is connected, it is certain that nothing was sent."""

import threading
import weakref
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from queue import Empty, SimpleQueue

import certifi
import grpc
from django.conf import settings

from gateway.egress.deadline import Deadline
from gateway.runners import dialling
from gateway.runners.base import Ended, NotSent
from registry.catalog import LiveService
from registry.definitions import addresses

MAX_IDLE = 16
MAX_AGE_SECONDS = 60
# grpc watches a channel from a thread of its own, which notices only every 0.2 seconds that it should stop.
_CLOSE_AFTER_SECONDS = 0.5
_SETTLED = (grpc.ChannelConnectivity.READY, grpc.ChannelConnectivity.TRANSIENT_FAILURE)


@dataclass
class _Line:
    channel: grpc.Channel
    expires: Deadline = field(default_factory=lambda: Deadline.after(MAX_AGE_SECONDS))


_idle: weakref.WeakKeyDictionary[LiveService, deque[_Line]] = weakref.WeakKeyDictionary()


@contextmanager
def connected(service: LiveService, deadline: Deadline, *, reuse: bool) -> Iterator[grpc.Channel]:
    """Raises Ended. Without `reuse` it connects anew: a kept channel that dies leaves no way to know what arrived."""
    idle = _idle_of(service)
    line = (_kept(idle) if reuse else None) or _Line(_open(service, deadline))
    keep = False
    try:
        yield line.channel
        keep = reuse and len(idle) < MAX_IDLE
    finally:
        if keep:
            idle.append(line)
        else:
            _close(line.channel)


def _idle_of(service: LiveService) -> deque[_Line]:
    if service not in _idle:
        weakref.finalize(service, _close_all, _idle.setdefault(service, deque())).atexit = False
    return _idle[service]


def _kept(idle: deque[_Line]) -> _Line | None:
    with suppress(IndexError):
        while not (line := idle.pop()).expires.left:
            _close(line.channel)
        return line
    return None


def _open(service: LiveService, deadline: Deadline) -> grpc.Channel:
    host, port, secure = addresses.grpc_place(service.definition.base_url)
    target = _target(dialling.addresses_of(host, deadline, internal=service.definition.internal), port)
    options = [
        ("grpc.default_authority", addresses.authority(host, port)),
        ("grpc.primary_user_agent", "Agent-Reach"),
        ("grpc.enable_http_proxy", 0),
        ("grpc.enable_retries", 0),
        ("grpc.use_local_subchannel_pool", 1),
        ("grpc.max_receive_message_length", settings.REACH_MAX_REPLY_BYTES),
    ]
    if secure:
        named = [*options, ("grpc.ssl_target_name_override", addresses.authority(host, port))]
        channel = grpc.secure_channel(target, _trust(settings.REACH_CA_FILE), named)
    else:
        channel = grpc.insecure_channel(target, options)
    if not _connects(channel, deadline):
        _close(channel)
        doubt = ", or its certificate is not trusted or not for its name" if secure else ""
        raise Ended(NotSent(f"The service accepted no connection{doubt}."))
    return channel


def _target(checked: list[str], port: int) -> str:
    if not any(":" in address for address in checked):
        return "ipv4:" + ",".join(f"{address}:{port}" for address in checked)
    return "ipv6:" + ",".join(f"[{each if ':' in each else f'::ffff:{each}'}]:{port}" for each in checked)


def _connects(channel: grpc.Channel, deadline: Deadline) -> bool:
    states: SimpleQueue[grpc.ChannelConnectivity] = SimpleQueue()
    channel.subscribe(states.put, try_to_connect=True)
    try:
        while (state := states.get(timeout=deadline.left)) not in _SETTLED:
            pass
    except Empty:
        return False
    finally:
        channel.unsubscribe(states.put)
    return state is grpc.ChannelConnectivity.READY


@cache
def _trust(private_ca: str) -> grpc.ChannelCredentials:
    try:
        roots = [Path(path).read_bytes() for path in (certifi.where(), private_ca) if path]
    except OSError:
        raise Ended(NotSent("The gateway's setting REACH_CA_FILE cannot be used.", permanent=True)) from None
    return grpc.ssl_channel_credentials(b"\n".join(roots))


def _close(channel: grpc.Channel) -> None:
    timer = threading.Timer(_CLOSE_AFTER_SECONDS, channel.close)
    timer.daemon = True
    timer.start()


def _close_all(idle: deque[_Line]) -> None:
    for line in idle:
        _close(line.channel)
