"""Writes the shapes of one tool as a self-contained schema of bounded size."""

import re
from collections import Counter, deque

from django.utils.translation import gettext as _

from registry.importers.arguments import Document
from registry.importers.names import unused
from registry.importers.openapi.keywords import unread
from registry.importers.openapi.shapes import Shape

MAX_SCHEMA_CHARS = 100_000
# A shape this short is clearer written out again than referred to.
_REPEATED_CHARS = 300
_INLINE_LEVELS = 10


class SchemaWriter:
    """What is used twice, or is part of a circle, goes under $defs. Past the size limit, deep parts take any value."""

    def __init__(self, roots: list[Shape]) -> None:
        self.notes: list[str] = []
        self.chars = 0
        self._levels: dict[Shape, int] = {}
        uses = self._reach(roots)
        self._names: dict[Shape, str] = {}
        taken: set[str] = set()
        for shape, level in self._levels.items():
            if (uses[shape] > 1 and not _is_repeated(shape)) or (shape.children and level % _INLINE_LEVELS == 0):
                name = re.sub(r"[^A-Za-z0-9_]+", "_", shape.gathered.name).strip("_")[:50]
                self._names[shape] = unused(name or f"part_{len(taken) + 1}", taken)
                taken.add(self._names[shape])

    def schema(self, shape: Shape) -> Document:
        if shape not in self._levels:
            return {key: shape.plain[key] for key in ("type",) if key in shape.plain}
        return {"$ref": f"#/$defs/{self._names[shape]}"} if shape in self._names else self._written(shape)

    def definitions(self) -> Document:
        return {name: self._written(shape) for shape, name in self._names.items()}

    def _reach(self, roots: list[Shape]) -> Counter[Shape]:
        """Level by level, so that it is the deepest parts that do not fit."""
        uses: Counter[Shape] = Counter()
        waiting = deque((root, 1) for root in roots)
        while waiting:
            shape, level = waiting.popleft()
            uses[shape] += 1
            if shape in self._levels:
                self.chars += shape.chars if _is_repeated(shape) else 30
            elif self.chars + shape.chars > MAX_SCHEMA_CHARS:
                self.notes.append(_("Its schema is too large to keep whole, so the deepest parts take any value."))
            else:
                self.chars += shape.chars
                self._levels[shape] = level
                self.notes += [_("%s That part takes any value.") % fault for fault in shape.gathered.faults[:3]]
                for keyword in unread(shape.gathered.parts, shape.plain):
                    self.notes.append(_("A schema's “%s” could not be read, and is not checked.") % keyword)
                waiting += [(child, level + 1) for child in shape.children]
        return uses

    def _written(self, shape: Shape) -> Document:
        found = dict(shape.plain)
        if shape.properties:
            found["properties"] = {name: self.schema(each) for name, each in shape.properties.items()}
        if shape.required:
            found["required"] = shape.required
        found |= {key: self.schema(each) for key, each in shape.inner.items()}
        if shape.is_closed:
            found["additionalProperties"] = False
        # Always anyOf: the choices of a real oneOf overlap, and it would refuse what the service takes.
        null = [{"type": "null"}] if shape.gathered.nullable else []
        unions = [{"anyOf": [*map(self.schema, union), *null]} for union in shape.unions]
        return found | ({"allOf": unions} if len(unions) > 1 else unions[0] if unions else {})


def _is_repeated(shape: Shape) -> bool:
    return not shape.children and shape.chars <= _REPEATED_CHARS
