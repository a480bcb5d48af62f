from collections.abc import Iterable
from typing import Any, Literal

from django.utils.html import format_html, format_html_join

Tone = Literal["plain", "good", "warn", "bad", "info"]
MAX_SHOWN = 4


def badge(text: Any, tone: Tone = "plain", after: Any = "") -> str:
    return format_html('{} <span class="reach-badge reach-{}">{}</span>', after, tone, text)


def badges(texts: Iterable[Any]) -> str:
    shown = list(texts)
    if len(shown) > MAX_SHOWN:
        shown[MAX_SHOWN - 1 :] = [f"+{len(shown) - MAX_SHOWN + 1}"]
    return format_html_join("", "{}", ((badge(text),) for text in shown)) or "–"
