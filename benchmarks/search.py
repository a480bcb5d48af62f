"""Tool search through the API: its recall, the time of a query, and what publishing a tool costs other calls.

Each folder holds tools.jsonl (name, description, parameters) and queries.jsonl (query, and the name of its tool).
"""

import argparse
import contextlib
import itertools
import json
import statistics
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import httpx

from benchmarks import processes, servers
from benchmarks.table import print_table

EMBEDDING_SECONDS = 1800
PUBLISHES = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--sizes", nargs="*", type=int, default=[1000, 10_000], help="to repeat the first folder up to")
    parser.add_argument("--words-only", action="store_true", help="without the embedding model")
    given = parser.parse_args()
    settings = {"REACH_EMBEDDING_MODEL": "off"} if given.words_only else {}
    recalls = [["data", "tools", "queries", "recall at 1", "at 5"]]
    times = [["tools", "query ms", "p95", "processor ms", "call ms", "slowest while publishing", "web RSS MB"]]
    with servers.upstream() as upstream, servers.gateway(upstream, **settings) as gateway:
        for place, folder in enumerate(given.folders):
            tools, queries = _lines(folder / "tools.jsonl"), _lines(folder / "queries.jsonl")
            with _tenant(gateway, upstream, f"data{place}", tools, not given.words_only) as (agent, _):
                recalls.append([folder.name, str(len(tools)), str(len(queries)), *_recall(agent, queries)])
        print_table(recalls)
        tools, queries = _lines(given.folders[0] / "tools.jsonl"), _lines(given.folders[0] / "queries.jsonl")
        for size in given.sizes:
            many = [tool | {"name": f"{tool['name'][:55]}_{n}"} for n, tool in zip(range(size), itertools.cycle(tools))]
            with _tenant(gateway, upstream, f"size{size}", many, not given.words_only) as (agent, operator):
                before = _processor_seconds(gateway)
                took = [_search(agent, each["query"]).elapsed.total_seconds() * 1000 for each in queries]
                worked = (_processor_seconds(gateway) - before) * 1000 / len(queries)
                typical, slow = statistics.median(took), statistics.quantiles(took, n=20)[-1]
                figures = typical, slow, worked, *_publishing(agent, operator)
                times.append([str(size), *(f"{each:.1f}" for each in figures), f"{gateway.memory()[0]:.0f}"])
    print()
    print_table(times)


def _processor_seconds(gateway: servers.Gateway) -> float:
    """Of the web process and its model."""
    return sum(map(processes.processor_seconds, processes.tree(gateway.web_pid)))


def _lines(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8-sig").splitlines() if line.strip()]


def _tool(name: str, url: str = "/", **rest: Any) -> dict[str, Any]:
    endpoint = {"service": "api", "method": "GET", "url": url}
    return {"name": name, "description": "Pings.", "endpoint": endpoint} | rest


@contextlib.contextmanager
def _tenant(
    gateway: servers.Gateway, upstream: servers.Server, name: str, tools: list[dict[str, Any]], semantic: bool
) -> Iterator[list[httpx.Client]]:
    """The clients of an agent that has these tools, and of an operator."""
    document = {
        "tenant": name,
        "services": [{"name": "api", "base_url": upstream.url, "internal": True}],
        "tools": [_tool(**each) for each in tools],
        "agents": [{"name": "finder", "services": ["api"]}],
    }
    (file := Path(gateway.home.environment["REACH_HOME"], "tools.json")).write_text(json.dumps(document))
    gateway.home.reach("apply", file)
    gateway.home.reach("add_user", name, "--role", "operator", "--tenant", name)
    with contextlib.ExitStack() as stack:
        clients = []
        for holder in (["--agent", "finder"], ["--user", name]):
            headers = {"Authorization": f"Bearer {gateway.home.reach('create_key', *holder, '--tenant', name)}"}
            clients.append(
                stack.enter_context(httpx.Client(base_url=gateway.url, headers=headers, timeout=300, trust_env=False))
            )
        end = time.monotonic() + EMBEDDING_SECONDS
        while _search(clients[0], "ready").json()["semantic"] != semantic:
            if time.monotonic() > end:
                sys.exit("The tools were not embedded. Install the extra `embeddings`, or give --words-only.")
            time.sleep(1)
        yield clients


def _search(agent: httpx.Client, query: str) -> httpx.Response:
    return agent.post("/reach/search", json={"query": query, "limit": 5}).raise_for_status()


def _recall(agent: httpx.Client, queries: list[dict[str, Any]]) -> list[str]:
    found = [
        (each["tool"], [tool["name"] for tool in _search(agent, each["query"]).json()["tools"]]) for each in queries
    ]
    return [f"{100 * sum(wanted in names[:k] for wanted, names in found) / len(found):.1f}" for k in (1, 5)]


def _publishing(agent: httpx.Client, operator: httpx.Client) -> tuple[float, float]:
    """The median call at rest, and the slowest while tools are published and searched for."""

    def publish(*names: str) -> None:
        for name in names:
            operator.put(f"/reach/registry/tools/{name}", json=_tool(name, "/stock/K4?quantity=1")).raise_for_status()
            if name not in _search(agent, name).text:
                sys.exit(f"{name} was published, and search does not find it.")

    def call() -> float:
        reply = agent.post("/reach/execute", json={"name": "zyzzyva"})
        if reply.json()["status"] != "ok":
            sys.exit(reply.text)
        return reply.elapsed.total_seconds() * 1000

    publish("zyzzyva")
    at_rest, during = [call() for _ in range(200)], []
    with ThreadPoolExecutor(1) as thread:
        publishing = thread.submit(publish, *(f"quokka{letter}" for letter in "abcdefghij"[:PUBLISHES]))
        while not publishing.done():
            during.append(call())
        publishing.result()
    return statistics.median(at_rest), max(during)


if __name__ == "__main__":
    main()
