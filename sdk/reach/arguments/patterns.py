"""Schema patterns, with the meaning JSON Schema gives them and a time limit."""

from functools import lru_cache

import regex

from reach.arguments import budget

MATCH_SECONDS = 0.2

# Python's `$` also matches before a final line break, and its \d and \w match far more than ASCII.
_OUTSIDE_CLASS = {"$": r"\Z", r"\d": "[0-9]", r"\D": "[^0-9]", r"\w": "[A-Za-z0-9_]", r"\W": "[^A-Za-z0-9_]"}
_INSIDE_CLASS = {r"\d": "0-9", r"\w": "A-Za-z0-9_"}
_TOKEN = regex.compile(r"\\.|\[(?:\\.|[^\]\\])*+\]|\$", regex.DOTALL)
_ESCAPE = regex.compile(r"(\\[dw])(-?)|\\.", regex.DOTALL)


class TooSlow(budget.Exhausted):
    def __init__(self, pattern: str, text: str) -> None:
        self.pattern, self.text = pattern, text


@lru_cache(maxsize=4096)
def compiled(pattern: str) -> regex.Pattern[str]:
    """Raises regex.error."""
    return regex.compile(_TOKEN.sub(_translate, pattern))


def matches(pattern: str, text: str) -> bool:
    """Raises TooSlow. Calling that a mismatch would let the text through a `not` or an `if`."""
    budget.check()
    try:
        # The timeout counts the whole process's time, so other threads must not run meanwhile.
        return compiled(pattern).search(text, timeout=MATCH_SECONDS, concurrent=False) is not None
    except TimeoutError:
        raise TooSlow(pattern, text) from None


def _translate(token: regex.Match[str]) -> str:
    if token[0].startswith("["):
        return _ESCAPE.sub(_translate_in_class, token[0])
    return _OUTSIDE_CLASS.get(token[0], token[0])


def _translate_in_class(escape: regex.Match[str]) -> str:
    return _INSIDE_CLASS[escape[1]] + (r"\-" if escape[2] else "") if escape[1] else escape[0]
