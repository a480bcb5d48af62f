"""Ids that sort by time, so that a large table's indexes grow at their end, and whose rest cannot be guessed."""

import hashlib
import itertools
import os
import time

_count = itertools.count()


def new_id() -> str:
    """32 hexadecimal digits."""
    return f"{time.time_ns() // 1_000_000:012x}{random_hex(10)}"


def random_hex(size: int) -> str:
    # Asking the system each time would hand the interpreter to another thread, which costs more than this hash.
    return hashlib.blake2s(next(_count).to_bytes(8), key=_secret, digest_size=size).hexdigest()


def _draw_secret() -> None:
    global _secret
    _secret = os.urandom(32)


_secret: bytes
_draw_secret()
os.register_at_fork(after_in_child=_draw_secret)
