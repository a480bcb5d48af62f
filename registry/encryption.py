"""Credentials and held arguments at rest. The first key encrypts; every key decrypts."""

import base64
import hashlib
import re
from functools import cache

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings

# How every encrypted value looks: a Fernet token, which starts with its version and the high bytes of a time.
PREFIX = "gAAAAA"
FORM = re.compile(rf"{PREFIX}[A-Za-z0-9_-]{{90,}}=*")


class Undecryptable(Exception):
    def __init__(self) -> None:
        super().__init__("A stored value was encrypted with a key that this gateway no longer has.")


def encrypt(text: str) -> str:
    return _cipher(tuple(settings.REACH_ENCRYPTION_KEYS)).encrypt(text.encode()).decode() if text else ""


def decrypt(stored: str) -> str:
    try:
        return _cipher(tuple(settings.REACH_ENCRYPTION_KEYS)).decrypt(stored).decode() if stored else ""
    except InvalidToken:
        raise Undecryptable from None


def holds(stored: str, text: str) -> bool:
    try:
        return decrypt(stored) == text
    except Undecryptable:
        return False


def is_readable(stored: str) -> bool:
    return _opens(stored, settings.REACH_ENCRYPTION_KEYS)


def is_current(stored: str) -> bool:
    return _opens(stored, settings.REACH_ENCRYPTION_KEYS[:1])


def _opens(stored: str, keys: list[str]) -> bool:
    try:
        _cipher(tuple(keys)).decrypt(stored)
    except InvalidToken:
        return False
    return True


@cache
def _cipher(keys: tuple[str, ...]) -> MultiFernet:
    return MultiFernet([Fernet(base64.urlsafe_b64encode(hashlib.sha256(key.encode()).digest())) for key in keys])
