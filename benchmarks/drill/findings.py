"""Compares what callers were told, what the upstream received, and what the database holds."""

from collections import Counter

from benchmarks.drill.bank import Bank
from benchmarks.drill.callers import Callers
from benchmarks.servers import Home

NOT_SENT = ("unavailable", "rate_limited", "expired", "forbidden")


def open_calls(home: Home) -> int:
    statement = "SELECT count(*) FROM call_ledger WHERE status IN ('pending_approval', 'approved', 'running')"
    return int(home.query(statement)[0][0])


def findings(home: Home, bank: Bank, callers: Callers) -> dict[str, int]:
    """Each must be 0."""
    arrivals = Counter(number for number, _ in bank.writes)
    rows = set(home.query("SELECT call_id, status FROM tool_call_log"))
    answers = callers.answers
    writes = [(number, envelope["status"]) for number, envelope in answers if envelope["tool"].endswith("write")]
    return {
        "Writes sent twice": sum(count > 1 for count in arrivals.values()),
        "Writes sent without an audit row": sum((call_id, "running") not in rows for _, call_id in bank.writes),
        "Answers without their audit row": sum((each["call_id"], each["status"]) not in rows for _, each in answers),
        "Writes called done that never arrived": sum(
            status in ("ok", "duplicate") and number not in arrivals for number, status in writes
        ),
        "Writes called unsent that arrived": sum(
            status in NOT_SENT and number in arrivals for number, status in writes
        ),
        "Calls stuck": open_calls(home),
    }
