"""Calls a second, latency and memory, beside FastMCP's from_openapi and a proxy that does nothing else."""

import argparse
import os
import statistics
import sys
from collections.abc import Callable
from typing import Any

from benchmarks import servers
from benchmarks.load import Workload
from benchmarks.servers import Gateway, Server
from benchmarks.table import print_table
from benchmarks.upstream import stock

CONNECTIONS = 16
SKU = "SKU-001"
SUPPORT = {"Reach-User-Id": "u1", "Reach-Roles": "support"}
FASTMCP = (servers.FOLDER / ".venv/bin/python", servers.FOLDER / "fastmcp_server.py")
# FastMCP serves these two revisions by different code, so both are measured and the faster one counts.
MCP_REVISIONS = ("2026-07-28", "2025-11-25")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, choices=range(1, 51), metavar="N")
    parser.add_argument("--seconds", type=int, default=4, choices=range(1, 61), metavar="S", help="of each round")
    options = parser.parse_args()
    with (
        servers.upstream() as upstream,
        servers.gateway(upstream) as gateway,
        servers.running(*FASTMCP, "PORT", upstream.url) as fastmcp,
        servers.running(sys.executable, "-m", "benchmarks.bare_proxy", "PORT", upstream.url) as bare,
    ):
        ours = _our_workloads(gateway)
        theirs = [_mcp(fastmcp, revision) for revision in MCP_REVISIONS]
        workloads = [*ours.values(), *theirs, _execute("DRF and httpx alone", bare, "check_stock", {}, _stock)]
        _alternate(workloads, options.rounds, options.seconds)
        _check_counts(upstream, gateway, workloads, ours)
        memory = {server.port: server.memory() for server in (gateway, fastmcp, bare)}
    print(f"{CONNECTIONS} connections, {options.rounds} rounds of {options.seconds} s, {os.cpu_count()} processors\n")
    _report(workloads, max(statistics.median(each.rates) for each in theirs), memory)


def _our_workloads(gateway: Gateway) -> dict[str, Workload]:
    key = {"Authorization": f"Bearer {gateway.key}"}
    return {
        tool: _execute(f"Agent-Reach, {kind}", gateway, tool, headers, expected)
        for tool, kind, headers, expected in (
            ("check_stock", "read", key, _stock),
            ("guarded_stock", "read with rules and limits", key | SUPPORT, _stock),
            ("reserve_stock", "write", key, _arguments),
        )
    }


def _execute(name: str, server: Server, tool: str, headers: dict[str, str], expected: Callable[[int], Any]) -> Workload:
    return Workload(
        name,
        server.port,
        "/reach/execute",
        headers,
        lambda number: {"name": tool, "arguments": _arguments(number)},
        lambda number, reply: reply["status"] == "ok" and reply["data"] == expected(number),
    )


def _mcp(server: Server, revision: str) -> Workload:
    headers = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": revision}
    call: dict[str, Any] = {"name": "check_stock"}
    if revision >= "2026":
        headers |= {"Mcp-Method": "tools/call", "Mcp-Name": "check_stock"}
        meta = {"protocolVersion": revision, "clientCapabilities": {}}
        call["_meta"] = {f"io.modelcontextprotocol/{name}": value for name, value in meta.items()}
    request = {"jsonrpc": "2.0", "method": "tools/call"}
    return Workload(
        f"FastMCP, read, MCP {revision}",
        server.port,
        "/mcp",
        headers,
        lambda number: request | {"id": number, "params": call | {"arguments": _arguments(number)}},
        lambda number, reply: reply.get("result", {}).get("structuredContent") == _stock(number),
    )


def _arguments(number: int) -> dict[str, Any]:
    return {"sku": SKU, "quantity": number}


def _stock(number: int) -> dict[str, Any]:
    return stock(SKU, number)


def _alternate(workloads: list[Workload], rounds: int, seconds: int) -> None:
    """Turn by turn and back again, so that a slow spell of the machine falls on all of them."""
    for workload in workloads:
        workload.run(min(seconds, 2), CONNECTIONS, measured=False)
    for number in range(rounds):
        for workload in workloads[:: -1 if number % 2 else 1]:
            workload.run(seconds, CONNECTIONS)


def _check_counts(upstream: Server, gateway: Gateway, workloads: list[Workload], ours: dict[str, Workload]) -> None:
    if (received := upstream.get("/calls")) != (made := sum(each.calls for each in workloads)):
        sys.exit(f"{made} calls were made, and the upstream received {received}.")
    for tool, workload in ours.items():
        if (audited := gateway.audited(tool)) != workload.calls:
            sys.exit(f"{workload.calls} calls of {tool} were made, and {audited} are in the audit.")


def _report(workloads: list[Workload], baseline: float, memory: dict[int, tuple[float, float, float]]) -> None:
    rows = [["", "calls/s", "range", "× FastMCP", "p50 ms", "p99 ms", "web RSS MB", "tree PSS MB"]]
    for each in workloads:
        rate, percentiles = (
            statistics.median(each.rates),
            statistics.quantiles(each.latencies, n=100, method="inclusive"),
        )
        web, _peak, tree = memory[each.port]
        speed = [f"{rate:.0f}", f"{min(each.rates):.0f}–{max(each.rates):.0f}", f"{rate / baseline:.2f}"]
        times = [f"{percentiles[place] * 1000:.1f}" for place in (49, 98)]
        rows.append([each.name, *speed, *times, f"{web:.0f}", f"{tree:.0f}"])
    print_table(rows)
    print(f"\nAll {sum(each.calls for each in workloads)} replies were right, and each of ours has its audit row.")


if __name__ == "__main__":
    main()
