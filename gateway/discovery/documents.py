"""What search knows of one revision of a tool."""

import json
import zlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gateway.discovery import words
from reach.arguments.schema import subschemas
from registry.catalog import LiveTool

MAX_TEXT_CHARS = 4000


@dataclass(frozen=True, slots=True)
class Document:
    # Checksums stand for terms, which spares a vocabulary. Two terms that share one only blur a score.
    terms: np.ndarray
    counts: np.ndarray
    # The owner's keywords, by their phrases.
    keywords: dict[str, str]


def document_of(tool: LiveTool) -> Document:
    # The text, not the parsed definition: that would take several times the memory, for thousands of tools.
    given = json.loads(tool.text)
    keywords = given.get("keywords", [])
    parts = [tool.name, tool.name, *keywords, given["description"][:MAX_TEXT_CHARS], _parameter_text(given)]
    counts = Counter(words.terms(" ".join(parts)))
    return Document(
        checksums(counts),
        np.fromiter(counts.values(), np.float32),
        {phrase: keyword for keyword in keywords if (phrase := words.phrase(keyword))},
    )


def passages_of(tool: LiveTool) -> tuple[str, str]:
    """To embed. With the first alone parameters count for nothing, and with the second alone they drown the purpose."""
    given = json.loads(tool.text)
    purpose = f"{words.spaced(tool.name)}: {given['description'][:MAX_TEXT_CHARS]}"
    return purpose, f"{purpose} {words.spaced(_parameter_text(given))}"


def checksums(terms: Iterable[str]) -> np.ndarray:
    return np.fromiter((zlib.crc32(term.encode()) for term in terms), np.uint32)


def _parameter_text(definition: dict[str, Any]) -> str:
    parameters, injected = definition.get("parameters", {}), definition.get("inject", {})
    shown = {name: node for name, node in parameters.get("properties", {}).items() if name not in injected}
    pieces = [
        piece
        for node in subschemas(parameters | {"properties": shown})
        for piece in (*node.get("properties", ()), node.get("description"), *node.get("enum", ()))
    ]
    return " ".join(piece for piece in pieces if isinstance(piece, str))[:MAX_TEXT_CHARS]
