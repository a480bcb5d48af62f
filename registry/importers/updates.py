"""What a changed document does to a tool that its owners have edited."""

from collections.abc import Iterator
from typing import Any

from registry.definitions.merging import merged
from registry.importers.arguments import Document


def updated(imported: Document, edited: Document, fresh: Document) -> tuple[Document, list[str]]:
    """The tool with the document's changes, and the keys at which an owner's edit stood against one."""
    imported, edited, fresh = map(_filled, (imported, edited, fresh))
    joined = _filled(merged(imported, edited, fresh))
    overruled = changed_keys(joined, merged(imported, fresh, edited))
    schema, names = joined["parameters"], joined["parameters"]["properties"]
    # A parameter is its schema, its binding and whether it is required: it goes or stays whole.
    removed = imported["parameters"]["properties"].keys() - names.keys()
    schema["required"] = [name for name in schema["required"] if name not in removed]
    if endpoint := joined.get("endpoint"):
        kept = names.keys() - fresh["parameters"]["properties"].keys()
        bind = endpoint["bind"] | {name: each for name, each in edited["endpoint"]["bind"].items() if name in kept}
        endpoint["bind"] = {name: each for name, each in bind.items() if name not in removed}
    joined["parameters"] = {key: value for key, value in schema.items() if value or key not in ("required", "$defs")}
    return joined, overruled


def changed_keys(before: Document, after: Document) -> list[str]:
    """Such as "description", "endpoint.url" and "parameters.amount"."""
    old, new = dict(_settings(_filled(before))), dict(_settings(_filled(after)))
    return [key for key in new | old if old.get(key) != new.get(key)]


def _filled(document: Document) -> Document:
    """With its empty containers written out, so that emptying one does not read as refusing all that is added to it."""
    found: Document = {"sensitive": []} | document
    schema = {"type": "object", "properties": {}} | document.get("parameters", {})
    found["parameters"] = schema | {"required": schema.get("required", []), "$defs": schema.get("$defs", {})}
    if "endpoint" in document:
        found["endpoint"] = {"headers": {}, "bind": {}} | document["endpoint"]
    return found


def _settings(document: Document) -> Iterator[tuple[str, Any]]:
    schema, endpoint = document["parameters"], document.get("endpoint", {})
    yield from ((key, value) for key, value in document.items() if key not in ("parameters", "endpoint"))
    yield from ((f"endpoint.{key}", value) for key, value in endpoint.items() if key != "bind")
    for name, each in schema["properties"].items():
        yield f"parameters.{name}", (each, name in schema["required"], endpoint.get("bind", {}).get(name))
    yield from ((f"parameters.$defs.{name}", each) for name, each in schema["$defs"].items())
