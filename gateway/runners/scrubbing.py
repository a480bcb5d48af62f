"""Takes a service's own credential out of what it sends back; error pages often quote the request."""

import html
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote, quote_plus

from audit.masking import HIDDEN
from reach import strict_json

# Anything shorter would be found in ordinary data too.
MIN_CHARS = 6


class Scrubber:
    def __init__(self, secrets: Iterable[str]) -> None:
        forms = {
            form
            for secret in secrets
            if len(secret) >= MIN_CHARS
            for form in (secret, quote(secret, safe=""), quote(secret), quote_plus(secret), html.escape(secret))
        }
        self._forms = sorted(forms, key=len, reverse=True)

    def scrub(self, value: Any) -> Any:
        if not self._forms:
            return value
        # One pass in C settles the usual case, in which there is nothing to find.
        text = strict_json.dumps(value)
        return self._walk(value) if any(strict_json.dumps(form)[1:-1] in text for form in self._forms) else value

    def could_be_in(self, json_text: str) -> bool:
        """An escape may spell anything."""
        return "\\" in json_text or any(form in json_text for form in self._forms)

    def _walk(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self._walk(key): self._walk(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._walk(item) for item in value]
        if type(value) is int and str(value) in self._forms:
            return HIDDEN
        for form in self._forms if isinstance(value, str) else ():
            value = value.replace(form, HIDDEN)
        return value
