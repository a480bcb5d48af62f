"""An operation's path, query and header parameters, each in the style that it asks for."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from django.utils.translation import gettext as _

from registry.definitions import ServiceDefinition, addresses, headers
from registry.definitions.endpoint_checks import comparable
from registry.definitions.endpoints import Place
from registry.errors import invalid
from registry.importers import credentials
from registry.importers.arguments import Argument, Document, Request
from registry.importers.openapi.document import Description, Operation, is_on, listed, mapping, text
from registry.importers.openapi.keywords import samples
from registry.importers.openapi.shapes import Shape, Shapes

_COLLECTIONS = {"ssv": "spaceDelimited", "pipes": "pipeDelimited", "tsv": "tabDelimited"}
_DELIMITERS = {"spaceDelimited": "a space", "pipeDelimited": "|", "tabDelimited": "a tab"}
_KEYS_IN_QUERY = ("access_token", "api_key", "apikey")


@dataclass
class Field(Argument):
    """An argument whose `schema` is still a Shape."""

    # What the parameter says, which wins over what its schema says.
    told: Document = field(default_factory=dict)


def declared(description: Description, operation: Operation) -> list[Document]:
    """The path's parameters and the operation's own, which replace them."""
    given = [*listed(operation.shared.get("parameters")), *listed(operation.fields.get("parameters"))]
    found = [description.followed(each) for each in given]
    named = [each | {"in": text(each.get("in")).lower(), "name": text(each.get("name"))} for each in found]
    return list(
        {comparable(each["in"], each["name"]): each for each in named if each["name"] or each["in"] == "body"}.values()
    )


def leave_out(request: Request, reason: str, *, required: bool) -> None:
    if required:
        raise invalid("", reason)
    request.notes.append(_("%s It is optional, and was left out.") % reason)


def styled(shapes: Shapes, place: Place, parameter: Document, shape: Shape) -> Field:
    """`parameter` may also be the encoding of a form's field."""
    told: Document = {"description": text(parameter.get("description")), "examples": samples(parameter)}
    if "schema" not in parameter:
        told = {}
    required = place == "path" or is_on(parameter.get("required"))
    found = Field(place, parameter["name"], shape, required, told={key: each for key, each in told.items() if each})
    if not shape.kinds & {"array", "object"}:
        return found
    if delimiter := _DELIMITERS.get(_style(parameter)) if parameter.get("explode") is not True else None:
        what = "values" if "array" in shape.kinds else "names and values"
        return _as_text(shapes, found, f"Give the {what} as one text, with {delimiter} between them.")
    return replace(found, explode=place in ("path", "header") or _explodes(parameter))


class Parameters:
    def __init__(self, shapes: Shapes, service: ServiceDefinition, request: Request) -> None:
        self._shapes, self._request = shapes, request
        auth = service.auth
        self._sent_by_service = {comparable(auth.type, auth.name)} if auth else set()

    def read(self, parameters: list[Document]) -> None:
        request = self._request
        in_path = {each["name"]: each for each in parameters if each["in"] == "path"}
        request.url = _with_plain_slots(request.url, in_path)
        in_url = {each["name"]: each for each in parameters if each["in"] == "query"} | in_path
        for name in dict.fromkeys(addresses.PLACEHOLDER.findall(request.url)):
            undeclared = {"name": name, "type": "string", "description": f"The {name} in the address."}
            self._path(in_url.get(name, undeclared))
        written = {pair.partition("=")[0] for pair in request.url.partition("?")[2].split("&")}
        for each in parameters:
            if each["in"] in ("path", "body", "formdata") or (each["in"] == "query" and each["name"] in written):
                continue
            if self._is_credential(each):
                request.notes.append(_("“%s” is a credential, which is for the service to send.") % each["name"])
            elif each["in"] == "query":
                for found in self._query(each):
                    request.add(found)
            elif each["in"] == "header":
                self._header(each)
            else:
                reason = _("The parameter “%(name)s” goes in “%(in)s”, where a tool cannot send it.") % each
                leave_out(request, reason, required=is_on(each.get("required")))

    def _field(self, place: Place, parameter: Document) -> Field:
        if not (content := mapping(parameter.get("content"))):
            return styled(self._shapes, place, parameter, self._shapes.of(parameter.get("schema", parameter)))
        shape = self._shapes.of(mapping(next(iter(content.values()))).get("schema"))
        found = styled(self._shapes, place, parameter | {"schema": None, "style": ""}, shape)
        fields = f" Its fields: {text(', '.join(shape.properties))}." if shape.properties else ""
        return _as_text(self._shapes, found, f"Give it as JSON text.{fields}") if shape.kinds - {"string"} else found

    def _path(self, parameter: Document) -> None:
        found, name, style = self._field("path", parameter), parameter["name"], _style(parameter)
        unwritable = {"array", "object"} if style in ("label", "matrix") else {"object"}
        if is_on(parameter.get("explode")) and found.schema.kinds & unwritable:
            raise invalid("", _unwritable(name))
        prefix = {"label": ".", "matrix": f";{name}="}.get(style, "")
        self._request.url = self._request.url.replace(f"{{{name}}}", f"{prefix}{{{name}}}")
        self._request.add(found)

    def _query(self, parameter: Document) -> Iterator[Field]:
        found = self._field("query", parameter)
        shape: Shape = found.schema
        if shape.kinds != {"object"} or not found.explode or _style(parameter) == "deepObject":
            yield found
        elif not shape.properties:
            leave_out(self._request, _unwritable(found.sent_as), required=found.required)
        else:
            # Each of its fields is a query parameter of its own.
            for name, inner in shape.properties.items():
                yield Field("query", name, inner, found.required and name in shape.required)

    def _header(self, parameter: Document) -> None:
        found = self._field("header", parameter)
        name, choices = found.sent_as, found.schema.plain.get("enum", ())
        if name.lower() in ("accept", "content-type", "idempotency-key", "x-request-id", "content-length", "host"):
            return
        if reason := headers.refusal(name):
            leave_out(self._request, reason, required=found.required)
        elif is_on(parameter.get("explode")) and "object" in found.schema.kinds:
            leave_out(self._request, _unwritable(name), required=found.required)
        elif found.required and len(choices) == 1 and isinstance(choices[0], str):
            self._request.headers[name] = choices[0]
        else:
            self._request.add(found)

    def _is_credential(self, parameter: Document) -> bool:
        place, name = parameter["in"], parameter["name"]
        if (
            comparable(place, name) in self._sent_by_service
            or comparable(place, name) in self._shapes.description.key_places
        ):
            return True
        return name.lower() in _KEYS_IN_QUERY if place == "query" else credentials.is_name(name)


def _with_plain_slots(path: str, in_path: dict[str, Document]) -> str:
    """Frameworks leak their own spellings: /:id, {id:[0-9]+} and {+id}. After # is only what keeps two paths apart."""
    path = re.sub(r"\{[+*]?([^{}:+*]++)[+*]?(?::(?:[^{}]|\{[^{}]*+\})*+)?\}", r"{\1}", path.partition("#")[0])
    return re.sub(r"(?<=/):(\w+)", lambda found: f"{{{found[1]}}}" if found[1] in in_path else found[0], path)


def _style(parameter: Document) -> str:
    return text(parameter.get("style")) or _COLLECTIONS.get(text(parameter.get("collectionFormat")), "")


def _explodes(parameter: Document) -> bool:
    if "schema" not in parameter and "type" in parameter:
        # Swagger 2 joins with commas unless told otherwise.
        return parameter.get("collectionFormat") == "multi" or parameter["type"] == "object"
    return _style(parameter) == "deepObject" or parameter.get("explode") not in (False, "false")


def _as_text(shapes: Shapes, found: Field, how: str) -> Field:
    """For a style that a binding cannot write, the model writes the value itself."""
    said = found.told.get("description") or found.schema.plain.get("description", "")
    if choices := found.schema.inner.get("items", found.schema).plain.get("enum"):
        how += f" Choose from: {text(', '.join(map(text, choices[:100])))}."
    return replace(
        found, schema=shapes.of({"type": "string"}), explode=True, told={"description": f"{said} {how}".strip()}
    )


def _unwritable(name: str) -> str:
    return _("The parameter “%s” has a style that a tool cannot write.") % name
