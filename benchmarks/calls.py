"""Calls a second, latency and memory, beside FastMCP's from_openapi and a proxy that does nothing else."""

import argparse
import contextlib
import os
import statistics
import sys

from benchmarks import servers, stores, workloads
from benchmarks.load import Workload
from benchmarks.servers import Gateway, Server
from benchmarks.table import print_table

FASTMCP = (servers.FOLDER / ".venv/bin/python", servers.FOLDER / "fastmcp_server.py")
# FastMCP serves these two revisions by different code, so both are measured and the faster one counts.
MCP_REVISIONS = ("2026-07-28", "2025-11-25")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, choices=range(1, 51), metavar="N")
    parser.add_argument("--seconds", type=int, default=3, choices=range(1, 61), metavar="S", help="of each round")
    parser.add_argument("--embedded", action="store_true", help="leave PostgreSQL and Redis out")
    options = parser.parse_args()
    with contextlib.ExitStack() as stack:
        started = stack.enter_context
        upstream = started(servers.upstream())
        gateways = {"SQLite": started(servers.gateway(upstream))}
        if not options.embedded:
            shared = {"DATABASE_URL": started(stores.postgresql()).url, "REDIS_URL": started(stores.redis()).url}
            gateways["PostgreSQL"] = started(servers.gateway(upstream, **shared))
        fastmcp = started(servers.running(*FASTMCP, "PORT", upstream.url))
        bare = started(servers.running(sys.executable, "-m", "benchmarks.bare_proxy", "PORT", upstream.url))
        ours = [each for store, gateway in gateways.items() for each in _ours(store, gateway)]
        theirs = [workloads.mcp(f"FastMCP, read, MCP {each}", fastmcp, each, {}, dict) for each in MCP_REVISIONS]
        ceiling = workloads.execute("DRF and httpx alone", bare, "check_stock", {}, workloads.in_stock)
        every = [*ours, *theirs, ceiling]
        workloads.alternate(every, options.rounds, options.seconds)
        _check_counts(upstream, list(gateways.values()), every)
        memory = {server.port: server.memory() for server in (*gateways.values(), fastmcp, bare)}
    print(
        f"{workloads.CONNECTIONS} connections, {options.rounds} rounds of {options.seconds} s, "
        f"{os.cpu_count()} processors\n"
    )
    _report(every, max(statistics.median(each.rates) for each in theirs), memory)


def _ours(store: str, gateway: Gateway) -> list[Workload]:
    return [
        workloads.read(f"{store}, read", gateway),
        workloads.mcp(f"{store}, read over MCP", gateway, MCP_REVISIONS[0], gateway.headers, lambda it: it.get("data")),
        workloads.read(f"{store}, read with rules and limits", gateway, "guarded_stock"),
        workloads.write(f"{store}, write", gateway),
    ]


def _check_counts(upstream: Server, gateways: list[Gateway], every: list[Workload]) -> None:
    if (received := upstream.get("/calls")) != (made := sum(each.calls for each in every)):
        sys.exit(f"{made} calls were made, and the upstream received {received}.")
    for gateway in gateways:
        audited = sum(map(gateway.audited, ("check_stock", "guarded_stock", "reserve_stock")))
        if audited != (made := sum(each.calls for each in every if each.port == gateway.port)):
            sys.exit(f"{made} calls were made, and {audited} are in the audit.")


def _report(every: list[Workload], baseline: float, memory: dict[int, tuple[float, float, float]]) -> None:
    rows = [["", "calls/s", "range", "× FastMCP", "p50 ms", "p99 ms", "web RSS MB", "all PSS MB"]]
    for each in every:
        rate = statistics.median(each.rates)
        web, _peak, whole = memory[each.port]
        speed = [f"{rate:.0f}", f"{min(each.rates):.0f}–{max(each.rates):.0f}", f"{rate / baseline:.2f}"]
        times = [f"{each.percentile_ms(place):.1f}" for place in (50, 99)]
        rows.append([each.name, *speed, *times, f"{web:.0f}", f"{whole:.0f}"])
    print_table(rows)
    print(f"\nAll {sum(each.calls for each in every)} replies were right, and each of ours has its audit row.")


if __name__ == "__main__":
    main()
