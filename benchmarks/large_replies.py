"""What a large reply costs: the time to mask, store and trim it, and how little of it reaches the model."""

import argparse
import statistics
import sys
import time

import httpx

from benchmarks import servers
from benchmarks.table import print_table
from benchmarks.upstream import order, order_count

MEGABYTES = (1, 5, 20)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=5, choices=range(1, 21), metavar="N", help="of each size")
    calls = parser.parse_args().calls
    rows = [["reply", "rows", "ms a call", "upstream alone", "envelope bytes", "web peak RSS MB"]]
    with (
        servers.upstream() as upstream,
        servers.gateway(upstream) as gateway,
        httpx.Client(base_url=gateway.url, timeout=120, trust_env=False) as client,
    ):
        client.headers.update(gateway.headers)
        _call(client, MEGABYTES[0])
        for megabytes in MEGABYTES:
            # The upstream builds its reply at the first request.
            direct = min(client.get(f"{upstream.url}/orders/{megabytes}").elapsed.total_seconds() for _ in range(2))
            times, sizes = zip(*(_call(client, megabytes) for _ in range(calls)), strict=True)
            figures = order_count(megabytes), statistics.median(times) * 1000, direct * 1000, max(sizes)
            rows.append([f"{megabytes} MB", *(f"{each:.0f}" for each in (*figures, gateway.memory()[1]))])
        if (audited := gateway.audited("list_orders")) != (made := calls * len(MEGABYTES) + 1):
            sys.exit(f"{made} calls were made, and {audited} are in the audit.")
    print_table(rows)


def _call(client: httpx.Client, megabytes: int) -> tuple[float, int]:
    began = time.perf_counter()
    reply = client.post("/reach/execute", json={"name": "list_orders", "arguments": {"megabytes": megabytes}})
    seconds, envelope = time.perf_counter() - began, reply.json()
    is_trimmed = envelope.get("truncated") and str(order_count(megabytes)) in str(envelope["summary"])
    if not is_trimmed or envelope["data"]["orders"][0] != order(0) | {"phone": "***"}:
        sys.exit(f"A wrong reply: {reply.text[:500]}")
    return seconds, len(reply.content)


if __name__ == "__main__":
    main()
