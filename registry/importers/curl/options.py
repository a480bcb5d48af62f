"""The request that a command's options describe. No message repeats a word of it, which may be a credential."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from urllib.parse import quote

from django.utils.translation import gettext as _

from registry.errors import invalid
from registry.importers.curl.words import split

_SHORT = {"X": "request", "H": "header", "d": "data", "F": "form", "G": "get", "I": "head", "u": "user", "b": "cookie"}
_SHORT |= {"T": "upload-file", "K": "config", "E": "cert"} | dict.fromkeys("AcCDemorUwxyYz", "output")
_DATA = ("data", "data-ascii", "data-binary", "data-raw", "data-urlencode", "json")
_CREDENTIALS = ("user", "cookie", "oauth2-bearer", "cert", "key", "pass", "aws-sigv4")
_IGNORED_WITH_VALUE = {
    *("cacert", "capath", "cert-type", "ciphers", "connect-timeout", "connect-to", "cookie-jar", "dump-header"),
    *("interface", "key-type", "limit-rate", "max-redirs", "max-time", "noproxy", "output", "proxy", "proxy-header"),
    *("proxy-user", "range", "referer", "resolve", "retry", "retry-delay", "retry-max-time", "user-agent", "write-out"),
}
_WITH_VALUE = {*_DATA, *_CREDENTIALS, *_IGNORED_WITH_VALUE}
_WITH_VALUE |= {"request", "header", "url", "url-query", "form", "form-string", "upload-file", "config"}


@dataclass
class Command:
    method: str = ""
    url: str = ""
    headers: list[tuple[str, str]] = field(default_factory=list)
    data: list[str] = field(default_factory=list)
    # Fields of a multipart form. A file has no value.
    form: list[tuple[str, str | None]] = field(default_factory=list)
    credential_options: list[str] = field(default_factory=list)

    @property
    def content_type(self) -> str:
        return next((value for name, value in self.headers if name.lower() == "content-type"), "")


def read_command(text: str) -> Command:
    """Raises Invalid."""
    command, options = Command(), list(_options(split(text)))
    for name, value in options:
        _take(command, name, value)
    given = {name for name, _value in options}
    urls = [value for name, value in options if name == "url"]
    if len(urls) != 1:
        several = _("The command has several addresses, or a value that lacks its quotes.")
        raise invalid("", several if urls else _("The command has no address."))
    query = [_encoded(value) for name, value in options if name == "url-query"]
    if "get" in given:
        query, command.data = query + command.data, []
    # Chrome escapes brackets, which curl would expand.
    url = re.sub(r"\\([\[\]{}])", r"\1", urls[0].strip()).partition("#")[0]
    command.url = f"{url}{'&' if '?' in url else '?'}{'&'.join(query)}" if query else url
    implied = "HEAD" if "head" in given else "POST" if command.data or command.form else "GET"
    command.method = command.method or implied
    return command


def _options(words: list[str]) -> Iterator[tuple[str, str]]:
    rest = iter(words)
    for word in rest:
        if word.startswith("--"):
            name, equals, value = word[2:].partition("=")
            yield name, value if equals or name not in _WITH_VALUE else _value(rest, f"--{name}")
        elif not word.startswith("-"):
            yield "url", word
        else:
            for index, letter in enumerate(word[1:], 2):
                name = _SHORT.get(letter, "")
                if name in _WITH_VALUE:
                    yield name, word[index:] or _value(rest, f"-{letter}")
                    break
                yield name, ""


def _value(rest: Iterator[str], option: str) -> str:
    if (value := next(rest, None)) is None:
        raise invalid("", _("The option %s has no value. Copy the whole command again.") % option)
    return value


def _take(command: Command, name: str, value: str) -> None:
    if name in ("upload-file", "config") or (name in _DATA and name != "data-raw" and value.startswith("@")):
        raise invalid("", _("The command reads a file. Put what the file holds in the command itself."))
    if name == "request":
        command.method = value.strip().upper()
    elif name == "header" and ":" in value:
        key, _colon, content = value.partition(":")
        command.headers.append((key.strip(), content.strip()))
    elif name in _DATA:
        command.data.append(_encoded(value) if name == "data-urlencode" else value)
        if name == "json":
            command.headers.append(("Content-Type", "application/json"))
    elif name in ("form", "form-string"):
        key, _equals, content = value.partition("=")
        command.form.append((key, _form_value(content) if name == "form" else content))
    elif name in _CREDENTIALS:
        command.credential_options.append(f"--{name}")


def _form_value(content: str) -> str | None:
    if content.startswith(("@", "<")):
        return None
    quoted = re.match(r'"((?:\\.|[^"\\])*+)"', content, re.DOTALL)
    return re.sub(r'\\(["\\])', r"\1", quoted[1]) if quoted else content.partition(";type=")[0]


def _encoded(pair: str) -> str:
    name, equals, value = pair.partition("=")
    return f"{name}{equals}{quote(value, safe='', errors='replace')}"
