import argparse
import contextlib
import random
import secrets
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks import drill, servers, stores
from benchmarks.drill.bank import Bank
from benchmarks.drill.callers import TOOLS, Callers
from benchmarks.drill.faults import faults
from benchmarks.drill.findings import findings, open_calls
from benchmarks.servers import Server
from benchmarks.table import print_table

CALLERS = 12
RECOVERY_SECONDS = 60


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.drill", description=drill.__doc__)
    parser.add_argument("--seed", type=int, default=1, help="of the calls, the order of faults, and the victims")
    parser.add_argument("--embedded", action="store_true", help="one node on SQLite, not two on PostgreSQL and Redis")
    options = parser.parse_args()
    chance = random.Random(options.seed)
    with contextlib.ExitStack() as stack, tempfile.NamedTemporaryFile(prefix="drill-", delete=False) as log:
        print(f"The gateway logs to {log.name}\n")
        started = stack.enter_context
        bank = started(Bank())
        settings, shared = {"UPSTREAM_URL": bank.url}, {}
        if not options.embedded:
            shared = {"PostgreSQL": started(stores.postgresql()), "Redis": started(stores.redis())}
            settings |= {"DATABASE_URL": shared["PostgreSQL"].url, "REDIS_URL": shared["Redis"].url}
            keys = ("REACH_SECRET_KEY", "REACH_ENCRYPTION_KEYS", "REACH_AUDIT_KEYS")
            settings |= {name: secrets.token_urlsafe(50) for name in keys}
        homes = [started(servers.home(**settings)) for _ in range(1 if options.embedded else 2)]
        home = homes[0]
        home.reach("apply", Path(__file__).with_name("tools.yaml"))
        home.reach("add_user", "reviewer", "--role", "reviewer")
        agent, reviewer = home.reach("create_key", "--agent", "drill"), home.reach("create_key", "--user", "reviewer")
        nodes = [started(each.serve(log)) for each in homes]
        callers = Callers([node.url for node in nodes], agent, reviewer)

        print_table(_under_load(callers, faults(nodes, home, bank, shared, chance), chance))
        _wait_until(lambda: not open_calls(home))
        counts = {"Calls in flight that SIGTERM cut off": _cut_off_by_sigterm(callers, nodes, bank)}
        counts |= findings(home, bank, callers)
        print(f"\n{len(callers.answers)} answers; the upstream received {len(bank.writes)} writes.\n")
        print_table([["", "count"], *([name, str(count)] for name, count in counts.items())])
        print(f"\n{home.reach('verify_audit')}")
    sys.exit(any(counts.values()))


def _under_load(callers: Callers, named: dict[str, Callable[[], None]], chance: random.Random) -> list[list[str]]:
    rows = [["Fault", "What callers got", "Recovered after"]]
    _recovery_seconds(callers)
    with ThreadPoolExecutor(CALLERS) as threads:
        loops = [threads.submit(callers.keep_calling, random.Random(chance.random())) for _ in range(CALLERS)]
        try:
            for name in chance.sample(list(named), len(named)):
                time.sleep(2)
                callers.seen.clear()
                named[name]()
                seconds = _recovery_seconds(callers)
                seen = ", ".join(f"{count} {what}" for what, count in callers.seen.most_common())
                rows.append([name, seen, f"{seconds:.1f} s"])
        finally:
            callers.stopping.set()
    for loop in loops:
        loop.result()
    return rows


def _recovery_seconds(callers: Callers) -> float:
    """Until every kind of call, an approved one too, has succeeded on every node."""
    began = time.monotonic()
    for url in callers.urls:
        for tool in TOOLS:
            if not _wait_until(lambda: callers.call(tool, [url], seconds=0) == "ok"):  # noqa: B023
                sys.exit(f"Calls of {tool} still fail after {RECOVERY_SECONDS} seconds: {callers.seen}")
    return time.monotonic() - began


def _cut_off_by_sigterm(callers: Callers, nodes: list[Server], bank: Bank) -> int:
    expected = len(bank.writes) + CALLERS
    with ThreadPoolExecutor(CALLERS) as threads:
        calls = [threads.submit(callers.call, "write", [nodes[n % len(nodes)].url], seconds=2) for n in range(CALLERS)]
        _wait_until(lambda: len(bank.writes) >= expected)
        for node in nodes:
            node.process.send_signal(signal.SIGTERM)
    for node in nodes:
        node.process.wait(RECOVERY_SECONDS)
    return sum(call.result() != "ok" for call in calls)


def _wait_until(condition: Callable[[], bool]) -> bool:
    end = time.monotonic() + RECOVERY_SECONDS
    while not (met := condition()) and time.monotonic() < end:
        time.sleep(0.1)
    return met


main()
