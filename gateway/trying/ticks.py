"""A reply's fields as a list to tick, and the ticks as `response.select` and `response.mask`."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from django.core.exceptions import BadRequest
from django.http import QueryDict
from django.utils.translation import gettext as _
from jmespath.exceptions import JMESPathError

from gateway.results.judging import searched
from reach import strict_json
from registry.admin.tools.patching import Document, put
from registry.definitions.guards import Response
from registry.errors import invalid
from registry.readiness import looks_personal

MAX_FIELDS = 200
MAX_DEPTH = 8
SAMPLED_ITEMS = 20

# Keys, with None for "each item of the list".
Path = tuple[str | None, ...]
Tree = dict[str | None, "Tree"]


@dataclass(frozen=True)
class Tick:
    path: Path
    sample: str
    is_leaf: bool
    is_kept: bool
    is_masked: bool

    @property
    def name(self) -> str:
        return str(self.path[-1])

    @property
    def depth(self) -> int:
        return sum(step is not None for step in self.path) - 1

    @property
    def label(self) -> str:
        return ".".join(step for step in self.path if step is not None)

    @property
    def value(self) -> str:
        return strict_json.dumps(self.path)

    @property
    def looks_personal(self) -> bool:
        return not self.is_masked and looks_personal(self.name)


def ticks_for(reply: Any, response: Response) -> list[Tick]:
    """A field that only some items of a list have is there too. Of a huge reply, the shallowest fields are."""
    samples = dict(islice(_by_depth(reply), MAX_FIELDS))
    tree = _tree(samples)
    leaves = [path for path, below in _walk(tree) if not below]
    kept, masked = _survivors(tree, leaves, response.select), {name.lower() for name in response.mask}
    return [
        Tick(
            path,
            "" if below else strict_json.dumps(_brief(samples[path]))[:80],
            not below,
            any(each[: len(path)] == path for each in kept),
            path[-1].lower() in masked,
        )
        for path, below in _walk(tree)
        if path[-1] is not None
    ]


def is_ticked_selection(ticks: list[Tick], select: str) -> bool:
    """Whether the ticks say all that the expression says."""
    return (
        selection([tick.path for tick in ticks], [tick.path for tick in ticks if tick.is_leaf and tick.is_kept])
        == select
    )


def selection(fields: Iterable[Path], kept: Iterable[Path]) -> str:
    """JMESPath that keeps the reply's shape. Empty if it would keep everything."""
    return _selecting(_tree(fields), _tree(kept)).removeprefix(".")


def write_ticks(document: Document, posted: QueryDict) -> None:
    """Changes only what the person changed, so a selection written by hand outlives a tick that masks."""
    fields, kept, was_kept, masked = (_paths(posted, name) for name in ("field", "keep", "was_kept", "mask"))
    response = document.get("response", {})
    shown = {str(path[-1]).lower() for path in fields}
    names = {str(path[-1]).lower(): path[-1] for path in masked}
    mask = [name for name in response.get("mask", ()) if name.lower() not in shown or names.pop(name.lower(), None)]
    put(document, "response.mask", [*mask, *names.values()] or None)
    if set(kept) != set(was_kept):
        if not kept:
            raise invalid("", _("Keep at least one field."))
        # A masked object is one value, with nothing inside to choose from.
        whole = [path for path in masked if any(each[: len(path)] == path for each in kept)]
        inside = [path for path in fields if any(path[: len(each)] == each for each in whole)]
        put(document, "response.select", selection(fields, [*kept, *inside]) or None)


def _by_depth(reply: Any) -> Iterator[tuple[Path, Any]]:
    level: dict[Path, list[Any]] = {(): [reply]}
    for _depth in range(MAX_DEPTH):
        deeper: dict[Path, list[Any]] = {}
        for path, values in level.items():
            for step, item in (member for value in values[:SAMPLED_ITEMS] for member in _members(value)):
                deeper.setdefault((*path, step), []).append(item)
        for path, values in deeper.items():
            if path[-1] is not None:
                yield path, next((each for each in values if each is not None), None)
        level = deeper


def _members(value: Any) -> Iterable[tuple[str | None, Any]]:
    if isinstance(value, list):
        return [(None, item) for item in value[:SAMPLED_ITEMS]]
    return islice(value.items(), MAX_FIELDS) if isinstance(value, dict) else ()


def _brief(value: Any) -> Any:
    if isinstance(value, list):
        return [_brief(item) for item in value[:5] if not isinstance(item, list)]
    return "{…}" if isinstance(value, dict) and value else value[:80] if isinstance(value, str) else value


def _tree(paths: Iterable[Path]) -> Tree:
    tree: Tree = {}
    for path in paths:
        branch = tree
        for step in path:
            branch = branch.setdefault(step, {})
    return tree


def _walk(tree: Tree, path: Path = ()) -> Iterator[tuple[Path, Tree]]:
    for step, below in tree.items():
        yield (*path, step), below
        yield from _walk(below, (*path, step))


def _survivors(tree: Tree, leaves: list[Path], select: str) -> list[Path]:
    """Runs the expression on a reply whose every value names its field. All of them, if that tells nothing."""

    def named(branch: Tree, path: Path) -> Any:
        if not branch:
            return f"<field {leaves.index(path)}>"
        if None in branch:
            return [named(branch[None], (*path, None))]
        return {step: named(below, (*path, step)) for step, below in branch.items()}

    try:
        left = strict_json.dumps(searched(select, named(tree, ()))) if select and tree else ""
    except JMESPathError:
        return leaves
    return [path for index, path in enumerate(leaves) if f"<field {index}>" in left] or leaves


def _selecting(tree: Tree, kept: Tree) -> str:
    if kept == tree or not kept:
        return ""
    if None in kept:
        return f"[*]{_selecting(tree.get(None, {}), kept[None])}"
    chosen = (
        f"{(key := _identifier(str(step)))}: {key}{_selecting(below, kept[step])}"
        for step, below in tree.items()
        if step in kept
    )
    return ".{" + ", ".join(chosen) + "}"


def _identifier(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", key) else strict_json.dumps(key)


def _paths(posted: QueryDict, name: str) -> list[Path]:
    try:
        paths = [strict_json.loads(text) for text in posted.getlist(name)[:MAX_FIELDS]]
    except strict_json.BadJSON:
        raise BadRequest from None
    if not all(isinstance(path, list) and 0 < len(path) <= MAX_DEPTH for path in paths):
        raise BadRequest
    if not all(step is None or isinstance(step, str) for path in paths for step in path):
        raise BadRequest
    return [tuple(path) for path in paths]
