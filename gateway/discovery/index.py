"""A tenant's tools as arrays. After a change only the new revisions are read again, and only a search waits for it."""

import threading
import time
from collections import defaultdict
from weakref import WeakKeyDictionary

import numpy as np

from gateway.discovery import words
from gateway.discovery.documents import Document, checksums, document_of
from registry.catalog import LiveAgent, LiveTool

# BM25's usual constants.
SATURATION = 1.2
LENGTH_EFFECT = 0.75


class Index:
    """Scores come as arrays with a place for each of `tools`, of which there is at least one."""

    def __init__(self, tools: list[LiveTool], known: dict[int, Document]) -> None:
        self.tools = tools
        self.documents = {tool.revision_id: known.get(tool.revision_id) or _read(tool) for tool in tools}
        # One row a tool, set once every tool has been embedded.
        self.vectors: np.ndarray | None = None
        documents = list(self.documents.values())
        terms = np.concatenate([each.terms for each in documents])
        places = np.repeat(np.arange(len(tools), dtype=np.int32), [len(each.terms) for each in documents])
        counts = np.concatenate([each.counts for each in documents])
        order = terms.argsort()
        self._terms, self._places, self._counts = terms[order], places[order], counts[order]
        self._lengths = np.bincount(places, counts, len(tools))
        self._keywords = [(place, *pair) for place, each in enumerate(documents) for pair in each.keywords.items()]
        self._granted: WeakKeyDictionary[LiveAgent, np.ndarray] = WeakKeyDictionary()

    def granted(self, agent: LiveAgent) -> np.ndarray:
        if (mask := self._granted.get(agent)) is None:
            mask = self._granted[agent] = np.fromiter(map(agent.is_granted, self.tools), bool)
        return mask

    def keywords_in(self, query: str) -> dict[int, str]:
        phrase = words.phrase(query)
        return {place: keyword for place, wanted, keyword in self._keywords if wanted in phrase}

    def bm25(self, query: str, granted: np.ndarray) -> np.ndarray:
        """As if only the granted tools existed, so that a score says nothing of the others."""
        terms, total = checksums(set(words.terms(query))), granted.sum()
        damping = SATURATION * (
            1 - LENGTH_EFFECT + LENGTH_EFFECT * self._lengths / (self._lengths[granted].mean() or 1)
        )
        scores = np.zeros(len(self.tools))
        for start, end in zip(self._terms.searchsorted(terms), self._terms.searchsorted(terms, "right"), strict=True):
            if start < end:
                places, counts = self._places[start:end], self._counts[start:end]
                holders = np.count_nonzero(granted[places])
                rarity = np.log(1 + (total - holders + 0.5) / (holders + 0.5))
                scores[places] += rarity * counts / (counts + damping[places])
        return scores * granted


class _Latest:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.source: dict[str, LiveTool] | None = None
        self.index: Index | None = None


_latest: defaultdict[int, _Latest] = defaultdict(_Latest)


def index_for(agent: LiveAgent) -> Index:
    latest = _latest[agent.tenant_id]
    with latest.lock:
        if not latest.index or latest.source is not agent.tenant_tools:
            tools = [tool for _, tool in sorted(agent.tenant_tools.items())]
            if not latest.index or latest.index.tools != tools:
                latest.index = Index(tools, latest.index.documents if latest.index else {})
            latest.source = agent.tenant_tools
        return latest.index


def _read(tool: LiveTool) -> Document:
    # Hands the interpreter to any call that is waiting, which would otherwise lose 5 ms at each of its steps.
    time.sleep(0)
    return document_of(tool)
