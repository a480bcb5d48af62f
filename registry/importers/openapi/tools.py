"""One operation as a tool's definition."""

import re
import unicodedata
from collections import Counter
from collections.abc import Container
from dataclasses import dataclass
from typing import cast

from django.utils.translation import gettext as _

from registry.definitions import ServiceDefinition, ToolDefinition
from registry.errors import invalid
from registry.importers import names
from registry.importers.arguments import Document, Request
from registry.importers.openapi.bodies import read_body
from registry.importers.openapi.document import Description, Operation, is_on, server_of
from registry.importers.openapi.parameters import Field, Parameters, declared
from registry.importers.openapi.schemas import SchemaWriter
from registry.importers.openapi.shapes import Shapes

MAX_NOTES = 10
# Springfox ends every id with this.
_GENERATED_SUFFIX = re.compile(r"Using(GET|HEAD|POST|PUT|PATCH|DELETE)(_[0-9]+)?$")


@dataclass(frozen=True)
class Converted:
    document: Document  # not checked yet, and without a name
    notes: list[str]


class Converter:
    def __init__(self, description: Description, service: ServiceDefinition) -> None:
        self._description, self._service = description, service
        self._shapes = Shapes(description)
        self._id_uses = Counter(tuple(_id_words(each)) for each in description.operations)

    def name(self, operation: Operation, taken: Container[str]) -> str:
        """From its id if that is its alone, else from its route."""
        own = _id_words(operation)
        choices = [own] if own and self._id_uses[tuple(own)] == 1 else []
        choices.append(names.from_route(operation.method, operation.path))
        found = [names.tool_name(self._service.name, each) for each in choices]
        return next((name for name in found if name not in taken), None) or names.unused(found[0], taken)

    def convert(self, operation: Operation, earlier: ToolDefinition | None = None) -> Converted:
        """Raises Invalid, with the reason to skip it, or TooComplex."""
        if operation.fault:
            raise invalid("", operation.fault)
        if operation.method in ("OPTIONS", "TRACE"):
            raise invalid("", _("A tool cannot use the method %s.") % operation.method)
        request = Request(operation.method, "/" + operation.path.lstrip("/"))
        parameters = declared(self._description, operation)
        Parameters(self._shapes, self._service, request).read(parameters)
        read_body(self._shapes, operation, parameters, request)
        fields = cast(list[Field], list(request.arguments.values()))
        writer = SchemaWriter([each.schema for each in fields])
        # A step for each few characters, so that the limit also bounds what all the tools come to.
        self._description.spend((writer.chars + sum(len(str(each.told)) for each in fields)) // 8)
        for each in fields:
            each.sensitive = each.schema.plain.get("format") == "password"
            each.schema = writer.schema(each.schema) | each.told
        document: Document = {"description": operation.description} | request.as_tool(self._service.name, earlier)
        if shared := writer.definitions():
            document["parameters"]["$defs"] = shared
        notes = [*self._remarks(operation), *request.notes, *writer.notes]
        return Converted(document, list(dict.fromkeys(notes))[:MAX_NOTES])

    def _remarks(self, operation: Operation) -> list[str]:
        found = [_("The document marks it as deprecated.")] if is_on(operation.fields.get("deprecated")) else []
        own = server_of(operation.fields) or server_of(operation.shared)
        if own and own != server_of(self._description.root):
            found.append(_("The document puts it on %s, but the tool calls the service.") % own)
        return found


def _id_words(operation: Operation) -> list[str]:
    plain = unicodedata.normalize("NFKC", operation.id)
    return names.words(_GENERATED_SUFFIX.sub("", plain)) if plain.isascii() else []
