"""The service behind every contender. It does next to nothing, so that it is not what is measured."""

import asyncio
import contextlib
import json
import sys
from functools import lru_cache
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from benchmarks.load import read_message

MAX_MEGABYTES = 20


def stock(sku: str, quantity: int) -> dict[str, Any]:
    return {"sku": sku, "requested_quantity": quantity, "available_quantity": 100, "enough": True}


def order(number: int) -> dict[str, Any]:
    return {
        "order_id": f"DD{number:08}",
        "customer": "张三",
        "phone": "13800138000",
        "amount": 59.9,
        "tags": ["a", "b"],
    }


def order_count(megabytes: int) -> int:
    return min(megabytes, MAX_MEGABYTES) * 10**6 // (len(_json(order(0))) + 2) - 1


@lru_cache(maxsize=3)
def _orders(megabytes: int) -> bytes:
    return _json({"orders": [order(number) for number in range(order_count(megabytes))]})


def _json(value: Any) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode()


class Service:
    def __init__(self) -> None:
        self.calls = 0

    async def talk(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                head, body = await read_message(reader)
                if (target := head.split(b" ", 2)[1].decode()).startswith("/slow/"):
                    await asyncio.sleep(1)
                reply = self._answer(target.removeprefix("/slow"), body)
                start = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n" % len(reply)
                writer.write(start + reply)
                await writer.drain()
                if b"connection: close" in head.lower():
                    return

    def _answer(self, target: str, body: bytes) -> bytes:
        url = urlsplit(target)
        section, _, rest = url.path[1:].partition("/")
        if section == "calls":
            return _json(self.calls)
        self.calls += 1
        if section == "stock":
            return _json(stock(rest, int(dict(parse_qsl(url.query)).get("quantity", 1))))
        return _orders(int(rest)) if section == "orders" else body


async def _serve(port: int) -> None:
    async with await asyncio.start_server(Service().talk, "127.0.0.1", port, backlog=2048) as server:
        await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(_serve(int(sys.argv[1])))
