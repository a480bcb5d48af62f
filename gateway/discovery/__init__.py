"""Finds, among a caller's tools, those that suit a sentence."""

from typing import Any

from audit import masking
from gateway.call import Call
from gateway.caller import Caller
from gateway.discovery.found import Found
from gateway.envelope import Result
from gateway.recording import record
from reach import strict_json

DEFAULT_LIMIT = 6
MAX_LIMIT = 50
MAX_QUERY_CHARS = 2000


def search(caller: Caller, query: str, limit: int = DEFAULT_LIMIT, *, wait: float = 0) -> Found:
    """Best first, without pinned tools, and not audited. `wait` gives embeddings that many seconds to be ready."""
    if not caller.agent.tools or not query.strip():
        return Found([])
    from gateway.discovery.ranking import rank  # numpy costs 15 MB, and many gateways never search

    return rank(caller, query.strip()[:MAX_QUERY_CHARS], limit, wait)


def record_search(call: Call, found: Found, reason: str, **outcome: Any) -> None:
    shown = outcome | {"semantic": found.semantic, "candidates": [each.described for each in found.candidates]}
    record(call, Result(status="ok"), event="search", result=strict_json.dumps(shown), note=masking.text(reason))
    call.recorded = True
