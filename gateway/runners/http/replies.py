"""What an HTTP reply says, as a verdict and plain JSON."""

import json
import math
import time
from typing import Any

from django.conf import settings
from django.utils.http import parse_http_date_safe

from gateway.egress.http import Reply
from gateway.runners.base import Answered, Verdict
from gateway.runners.scrubbing import Scrubber
from reach import strict_json

_BINARY_TYPES = ("image/", "audio/", "video/", "font/", "application/pdf", "application/zip", "application/vnd.openxml")
_TEXT_TYPES = ("text/", "json", "xml", "javascript")
# As browsers do: services that say GB2312 or GBK send characters that only GB18030 has.
_SUPERSETS = {"gb2312": "gb18030", "gbk": "gb18030"}


def answer(reply: Reply, scrubber: Scrubber) -> Answered:
    verdict, code, reason = _verdict(reply.status), str(reply.status), f"The service answered HTTP {reply.status}."
    if verdict is Verdict.UNCLEAR:
        return Answered(verdict, code, reason=f"{reason} Redirects are not followed.")
    try:
        data, unreadable = _data(reply, scrubber), reply.unreadable
    except strict_json.TooDeep as error:
        data, unreadable = None, f"The reply cannot be used: {error}."
    if unreadable and verdict is Verdict.OK:
        return Answered(Verdict.UNCLEAR, code, reason=unreadable)
    return Answered(verdict, code, data, reason, None if verdict is Verdict.OK else _retry_after(reply))


def _verdict(status: int) -> Verdict:
    if status == 429:
        return Verdict.THROTTLED
    if status >= 500 or status == 408:
        return Verdict.FAILED
    return {2: Verdict.OK, 4: Verdict.REFUSED}.get(status // 100, Verdict.UNCLEAR)


def _retry_after(reply: Reply) -> float | None:
    given = reply.headers.get("retry-after", "").strip()
    if given.replace(".", "", 1).isdecimal():
        return min(float(given), 10.0**9)
    moment = parse_http_date_safe(given)
    return None if moment is None else max(0.0, moment - time.time())


def _data(reply: Reply, scrubber: Scrubber) -> Any:
    content_type = reply.headers.get("content-type", "").partition(";")[0].strip().lower()
    text = _text(reply)
    if not text.strip():
        return None
    try:
        value = _decoder.decode(text)
    except RecursionError:
        raise strict_json.TooDeep(settings.REACH_MAX_JSON_DEPTH) from None
    except ValueError:
        if _is_binary(content_type, text):
            kind = scrubber.scrub(content_type) or "application/octet-stream"
            return {"content_type": kind, "size_bytes": len(reply.body)}
        return scrubber.scrub(text)
    if strict_json.deeper_than(value, settings.REACH_MAX_JSON_DEPTH):
        raise strict_json.TooDeep(settings.REACH_MAX_JSON_DEPTH)
    return scrubber.scrub(value) if scrubber.could_be_in(text) else value


def _text(reply: Reply) -> str:
    charset = (reply.charset or "utf-8").lower()
    try:
        return reply.body.decode(_SUPERSETS.get(charset, charset), "replace").removeprefix("\ufeff")
    except (LookupError, ValueError):  # a charset that does not exist
        return reply.body.decode("utf-8-sig", "replace")


def _is_binary(content_type: str, text: str) -> bool:
    if content_type.startswith(_BINARY_TYPES) or "\x00" in text:
        return True
    return "\ufffd" in text and not any(kind in content_type for kind in _TEXT_TYPES)


def _finite(text: str) -> float | None:
    return number if math.isfinite(number := float(text)) else None


_decoder = json.JSONDecoder(parse_constant=lambda name: None, parse_float=_finite, strict=False)
