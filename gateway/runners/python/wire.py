"""Messages between the gateway and a worker: a length, then JSON. Never pickle, which would run the worker's code."""

import json
import socket
import struct
from collections.abc import Callable
from typing import Any

_LENGTH = struct.Struct("!Q")


class TooLarge(Exception):
    pass


def encode(message: dict[str, Any]) -> bytes:
    body = json.dumps(message, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode(errors="replace")
    return _LENGTH.pack(len(body)) + body


def receive(
    line: socket.socket, most: float = float("inf"), seconds_left: Callable[[], float] | None = None
) -> dict[str, Any]:
    """Raises EOFError, OSError, TimeoutError or TooLarge."""

    def read(size: int) -> bytearray:
        data = bytearray()
        while len(data) < size:
            if seconds_left:
                line.settimeout(seconds_left() or 1e-6)
            if not (piece := line.recv(min(size - len(data), 1 << 20))):
                raise EOFError
            data += piece
        return data

    (size,) = _LENGTH.unpack(read(_LENGTH.size))
    if size > most:
        raise TooLarge
    return dict(json.loads(read(size)))
