"""A document's operations and references. Any value in it may be of the wrong type."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any
from urllib.parse import unquote

from django.utils.translation import gettext as _

from registry.definitions.endpoint_checks import comparable
from registry.errors import Invalid, invalid
from registry.importers.arguments import Document

MAX_OPERATIONS = 5000
MAX_PATH_CHARS = 2000
MAX_REFERENCE_CHAIN = 64
# Values read, counting each again wherever a reference repeats it.
MAX_STEPS = 3_000_000
_METHODS = ("get", "head", "post", "put", "patch", "delete", "options", "trace")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


class TooComplex(Exception):
    """Unlike Invalid, it is the whole document's fault and not one operation's."""

    def refusal(self) -> Invalid:
        return invalid("", _("The document's references multiply into too many values. Split it."))


def mapping(value: Any) -> Document:
    return value if isinstance(value, dict) else {}


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def text(value: Any, max_chars: int = 500) -> str:
    if type(value) not in (str, int, float):
        return ""
    whole = str(value)
    clean = _UNPRINTABLE.sub("", whole[:max_chars]).strip()
    return f"{clean[: max_chars - 1]}…" if len(whole) > max_chars else clean


def is_on(value: Any) -> bool:
    return value is True or value in ("true", "True", "yes")


@dataclass(frozen=True, eq=False)
class Operation:
    method: str
    path: str
    fields: Document
    # The path item, whose parameters and servers hold for all of its operations.
    shared: Document
    fault: str = ""

    @property
    def key(self) -> str:
        return f"{self.method} {self.path}"

    @cached_property
    def id(self) -> str:
        return text(self.fields.get("operationId"))

    @property
    def description(self) -> str:
        summary, details = (text(self.fields.get(key), 1000) for key in ("summary", "description"))
        parts = [details] if details.startswith(summary.rstrip(".。")) else [summary, details]
        return text("\n".join(filter(None, parts)), 1000) or text(self.shared.get("summary")) or self.key

    @property
    def tag(self) -> str:
        return text(next(iter(listed(self.fields.get("tags"))), ""), 80)


class Description:
    def __init__(self, given: Any) -> None:
        """Raises Invalid unless it is a description with operations."""
        self.root = mapping(given)
        self._steps = 0
        version = text(self.root.get("openapi") or self.root.get("swagger"), 20)
        if not version:
            raise invalid("", _("This is not an OpenAPI or Swagger document: it has no “openapi” or “swagger” key."))
        if version.partition(".")[0] not in ("2", "3"):
            raise invalid("", _("Version %s is not supported. Use OpenAPI 3.0 or 3.1, or Swagger 2.") % version)
        self.title = text(mapping(self.root.get("info")).get("title"), 200)
        try:
            self.operations = list(islice(self._operations(), MAX_OPERATIONS + 1))
        except TooComplex as error:
            raise error.refusal() from None
        if len(self.operations) > MAX_OPERATIONS:
            raise invalid("", _("The document has more than %d operations. Split it.") % MAX_OPERATIONS)
        if not self.operations:
            raise invalid("", _("The document has no operations under “paths”."))

    @property
    def base_path(self) -> str:
        """The part of its own address that follows the host."""
        return re.sub(r"^[^/]*//[^/]*", "", server_of(self.root) or text(self.root.get("basePath"))).rstrip("/")

    @cached_property
    def key_places(self) -> set[tuple[str, str]]:
        """Where its security schemes put an API key."""
        schemes = mapping(self.root.get("components")).get("securitySchemes") or self.root.get("securityDefinitions")
        found = map(mapping, mapping(schemes).values())
        return {comparable(text(each.get("in")), text(each.get("name"))) for each in found}

    def spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise TooComplex

    def target(self, reference: str) -> Any:
        """Raises Invalid. Nothing outside the document is ever read."""
        self.spend(1 + len(reference) // 50)
        if not reference.startswith("#/"):
            raise invalid("", _("The reference %s leaves the document. Bundle it into one file.") % text(reference))
        value: Any = self.root
        for step in reference[2:].split("/"):
            spellings = [each.replace("~1", "/").replace("~0", "~") for each in (unquote(step), step)]
            if isinstance(value, list) and re.fullmatch("[0-9]{1,9}", step) and int(step) < len(value):
                value = value[int(step)]
            elif found := [each for each in spellings if each in mapping(value)]:
                value = value[found[0]]
            else:
                raise invalid("", _("The reference %s leads nowhere.") % text(reference))
        return value

    def followed(self, value: Any) -> Document:
        """What is written beside a reference wins over what it refers to. Raises Invalid."""
        found = mapping(value)
        for _hop in range(MAX_REFERENCE_CHAIN):
            self.spend(1 + len(found))
            if not isinstance(reference := found.get("$ref"), str):
                return found
            found = mapping(self.target(reference)) | {key: each for key, each in found.items() if key != "$ref"}
        raise invalid("", _("The reference %s leads round in a circle.") % text(reference))

    def _operations(self) -> Iterator[Operation]:
        for written, given in mapping(self.root.get("paths")).items():
            if written.startswith("x-"):
                continue
            path = text(written, MAX_PATH_CHARS)
            fault = "" if path == written.strip() else _("Its path is too long, or holds control characters.")
            try:
                shared = self.followed(given)
            except Invalid as error:
                yield Operation("*", path, {}, {}, str(error))
                continue
            for key, fields in shared.items():
                if key.lower() in _METHODS:
                    yield Operation(key.upper(), path, mapping(fields), shared, fault)


def server_of(holder: Document) -> str:
    return text(mapping(next(iter(listed(holder.get("servers"))), None)).get("url"))
