"""An operation's body: an object's fields become arguments, and anything else is one argument."""

import re
from dataclasses import replace
from typing import Any

from django.utils.translation import gettext as _

from registry.errors import invalid
from registry.importers.arguments import Document, Request
from registry.importers.openapi.document import Operation, is_on, listed, mapping, text
from registry.importers.openapi.parameters import Field, leave_out, styled
from registry.importers.openapi.shapes import Shape, Shapes

_JSON, _FORM, _MULTIPART = "application/json", "application/x-www-form-urlencoded", "multipart/form-data"
# The first that an operation takes is used.
_KINDS = (
    (r"application/json", "json"),
    (r"[\w.-]+/([\w.-]+\+)?json", "json"),
    (_FORM, "form"),
    (_MULTIPART, "multipart"),
    (r"(\*|application)/\*(\+json)?", "json"),
)


def read_body(shapes: Shapes, operation: Operation, parameters: list[Document], request: Request) -> None:
    root = shapes.description.root
    consumes = [text(each) for each in listed(operation.fields.get("consumes", root.get("consumes")))[:20]]
    if form := [each for each in parameters if each["in"] == "formdata"]:
        fields = [styled(shapes, "body", each, shapes.of(each.get("schema", each))) for each in form]
        is_multipart = any(each.schema.is_file for each in fields) or (_MULTIPART in consumes and _FORM not in consumes)
        request.body = "multipart" if is_multipart else "form"
        _add_fields(request, fields)
    elif body := next((each for each in parameters if each["in"] == "body"), None):
        _read(shapes, body | {"content": dict.fromkeys(consumes or [_JSON], body)}, request)
    elif body := shapes.description.followed(operation.fields.get("requestBody")):
        _read(shapes, body, request)


def _read(shapes: Shapes, body: Document, request: Request) -> None:
    shapes.description.spend(len(mapping(body.get("content"))) * len(_KINDS))
    content = {text(key).partition(";")[0].strip().lower(): each for key, each in mapping(body.get("content")).items()}
    if not content:
        return
    usable = [(media, kind) for pattern, kind in _KINDS for media in content if re.fullmatch(pattern, media)]
    if not usable:
        raise invalid("", _("Its body is %s. A tool sends JSON or a form.") % text(", ".join(content), 200))
    media, request.body = usable[0]
    if request.body == "json" and media != _JSON and "*" not in media:
        request.headers["Content-Type"] = media
    given = mapping(content[media])
    shape = shapes.of(given.get("schema"))
    if shape.is_file:
        raise invalid("", _("Its body is a file, which a model cannot give."))
    if named := _named_fields(shapes, shape):
        encodings = mapping(given.get("encoding")) if request.body != "json" else {}
        _add_fields(request, [_field(shapes, name, *each, encodings.get(name)) for name, each in named.items()])
    elif request.body != "json" and shape.kinds - {"object"}:
        raise invalid("", _("Its body is a form with no named fields."))
    elif not shape.is_closed:
        said = text(body.get("description")) or shape.plain.get("description") or "The whole body of the request."
        request.add(Field("body_root", "body", shape, is_on(body.get("required")), told={"description": said}))


def _field(shapes: Shapes, name: str, shape: Shape, required: bool, encoding: Any) -> Field:
    found = styled(shapes, "body", mapping(encoding) | {"name": name, "schema": None}, shape)
    return replace(found, required=required)


def _add_fields(request: Request, fields: list[Field]) -> None:
    only_files = all(each.schema.is_file for each in fields)
    for each in fields:
        if each.schema.is_file and request.body != "json":
            reason = _("“%s” is a file, which a model cannot give.") % text(each.sent_as)
            leave_out(request, reason, required=each.required or only_files)
        else:
            request.add(each)


def _named_fields(shapes: Shapes, shape: Shape, levels: int = 3) -> dict[str, tuple[Shape, bool]] | None:
    """Each with whether it is required. A choice of objects offers the fields of all. None if it may be no object."""
    shapes.description.spend(1 + len(shape.children))
    if shape.kinds - {"object"} or (shape.unions and not levels):
        return None
    required = set(shape.required)
    found = {name: (each, name in required) for name, each in shape.properties.items()}
    for union in shape.unions:
        offered: dict[str, list[tuple[Shape, bool]]] = {}
        for choice in union:
            if (fields := _named_fields(shapes, choice, levels - 1)) is None:
                return None
            for name, field in fields.items():
                offered.setdefault(name, []).append(field)
        for name, variants in offered.items():
            always = len(variants) == len(union) and all(needed for _shape, needed in variants)
            either = variants[0][0].either([each for each, _needed in variants[1:]])
            found[name] = (found[name][0] if name in found else either, always or name in required)
    return found
