"""Splits a command into words, as bash or Windows cmd would. shlex knows neither $'...' nor cmd."""

import re
from collections.abc import Callable, Iterator

from django.utils.translation import gettext as _

from registry.errors import invalid

MAX_COMMAND_CHARS = 200_000

_START = re.compile(r"(?:```\w*\s+)?(?:[$>] )?curl(?:\.exe)?(?=\s|$)", re.IGNORECASE)
_IS_CMD = re.compile(r"""[^'"]*?(\^"|\^ *\n)|[^'"]*+"[^"]*+"[^'"]*?\^ *\n|[^']*?\^[%\\{]""")
_END = r"(?P<end>(?<!\S)(?:[|;>]|&&?(?!\S)|2>|```)|(?<=[\"']);|\n(?=curl\s))"
_BASH = re.compile(
    rf"{_END}|(?P<gap>[\\`][^\S\n]*+\n|\\ (?= *-)|\s)|'(?P<single>[^']*+)'|\$'(?P<ansi>(?:\\.|[^'\\])*+)'"
    r"""|"(?P<double>(?:\\.|[^"\\])*+)"|\\(?P<escaped>.)|(?P<open>\$?'|")|(?P<bare>.)""",
    re.DOTALL,
)
_CMD = re.compile(
    rf'{_END}|(?P<gap>\s)|"(?P<cmd>(?:\\.|""|[^"\\])*+)"|\\(?P<escaped>")|(?P<open>")|(?P<bare>.)', re.DOTALL
)
_ANSI_ESCAPE = re.compile(r"((?:\\x[0-9A-Fa-f]{2})++)|\\u([0-9A-Fa-f]{4})|\\([0-7]{1,3})|\\(.)", re.DOTALL)
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t", "\\": "\\", "'": "'", '"': '"'}


def split(command: str) -> list[str]:
    """The words after `curl`. Raises Invalid."""
    if len(command) > MAX_COMMAND_CHARS:
        raise invalid("", _("The command is longer than %d characters. Shorten its body.") % MAX_COMMAND_CHARS)
    command = command.replace("\r\n", "\n").lstrip("\ufeff").strip()
    if not (start := _START.match(command)):
        raise invalid("", _("This does not start with “curl”. Use “Copy as cURL”, not fetch or PowerShell."))
    rest = command[start.end() :]
    return list(_words(_CMD, _without_carets(rest)) if _IS_CMD.match(rest) else _words(_BASH, rest))


def _words(syntax: re.Pattern[str], text: str) -> Iterator[str]:
    pieces: list[str] = []
    for found in syntax.finditer(f"{text} "):
        kind = found.lastgroup or ""
        if kind == "open":
            raise invalid("", _("A quote is never closed. Copy the whole command again."))
        if kind == "bare" and not pieces and found[0] in "‘’“”":
            raise invalid("", _("The command has curly quotes, as an editor makes them. Use straight ones."))
        if kind not in ("gap", "end"):
            pieces.append(_UNQUOTE.get(kind, str)(found[kind]))
        elif pieces:
            yield "".join(pieces)
            pieces = []
        if kind == "end":
            if re.search(r"\bcurl(\.exe)?\s", text[found.end() :]):
                raise invalid("", _("There are several commands here. Paste one at a time."))
            return


def _without_carets(text: str) -> str:
    """Browsers put carets even inside quotes; Postman and people only before a line end."""
    everywhere = re.search(r'\^[%{]|\^\\\^"|\s\^"', text)
    pattern = r"\^(?: *\n(\n?)|(.))" if everywhere else r"\^ *\n(\n?)()"
    return re.sub(pattern, lambda found: found[1] or found[2] or "", text)


def _ansi(text: str) -> str:
    # Characters beyond the first plane come as two escapes.
    return _ANSI_ESCAPE.sub(_ansi_escape, text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _ansi_escape(found: re.Match[str]) -> str:
    if found[1]:
        return bytes.fromhex(found[1].replace("\\x", "")).decode(errors="replace")
    if found[4]:
        return _CONTROLS.get(found[4], found[0])
    return chr(int(found[2], 16) if found[2] else int(found[3], 8))


_UNQUOTE: dict[str, Callable[[str], str]] = {
    "ansi": _ansi,
    "double": lambda text: re.sub(r'\\(?:([\\"$`!])|\n)', r"\1", text),
    "cmd": lambda text: re.sub(r'\\([\\"$`])|"(")', r"\1\2", text),
}
