"""A command's body as values."""

import email.parser
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import parse_qsl

from django.utils.translation import gettext as _

from reach import strict_json
from registry.errors import invalid
from registry.importers.arguments import MAX_ARGUMENTS, Document, Request
from registry.importers.curl.options import Command
from registry.importers.curl.samples import typed

# A Postman variable where a JSON value belongs.
_BARE_VARIABLE = re.compile(r'("(?:\\.|[^"\\])*+"?)|\{\{[^{}]{1,64}\}\}')


def read_body(command: Command, request: Request) -> Any:
    """Sets the request's kind of body. None if it has no body. Raises Invalid."""
    text, media = "&".join(command.data).strip(), command.content_type.partition(";")[0].strip().lower()
    if command.form or (text and media == "multipart/form-data"):
        request.body, fields = "multipart", command.form or _parts(text)
        if files := [name for name, value in fields if value is None]:
            request.notes.append(_("Files were left out, since a model cannot give one: %d.") % len(files))
        return grouped((name, value) for name, value in fields if value is not None)
    if not text:
        return None
    if media.endswith("json") or text.startswith(("{", "[")):
        if media.endswith("+json") or media == "text/plain":
            request.headers["Content-Type"] = media
        try:
            return strict_json.loads(_BARE_VARIABLE.sub(lambda found: found[1] or "null", text))
        except strict_json.BadJSON as error:
            raise invalid("", _("The body is not valid JSON: %s.") % error) from None
    if media not in ("", "application/x-www-form-urlencoded") or "=" not in text or text.startswith("<"):
        raise invalid("", _("The body is neither JSON nor a form, and a tool sends only those."))
    request.body = "form"
    return grouped(parse_qsl(text, keep_blank_values=True))


def grouped(pairs: Iterable[tuple[str, str]]) -> Document:
    """A name that is repeated, or ends in [], holds a list."""
    found: dict[str, list[Any]] = {}
    for name, value in pairs:
        found.setdefault(name, []).append(typed(name, value))
    return {name: each if each[1:] or name.endswith("[]") else each[0] for name, each in found.items() if name}


def _parts(text: str) -> list[tuple[str, str | None]]:
    """The boundary is taken from the body, since cmd and Firefox do not always keep it as the header has it."""
    boundary = text.partition("\n")[0].strip()
    parts = text.split(boundary)[1 : MAX_ARGUMENTS + 2] if boundary.startswith("--") else []
    found: list[tuple[str, str | None]] = []
    for part in parts:
        message = email.parser.HeaderParser().parsestr(part.lstrip())
        if isinstance(name := message.get_param("name", header="content-disposition"), str):
            is_file = message.get_param("filename", header="content-disposition") is not None
            found.append((name, None if is_file else str(message.get_payload()).strip()))
    if not found:
        raise invalid("", _("The multipart body has no fields that can be read."))
    return found
