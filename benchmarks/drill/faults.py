"""Each fault is a function that returns when its cause has gone. None of them restarts the gateway."""

import contextlib
import os
import random
import signal
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from benchmarks import processes
from benchmarks.drill.bank import Bank
from benchmarks.servers import Home, Server
from benchmarks.stores import Store

OUTAGE_SECONDS = 5
KILLS = 4


def faults(
    nodes: list[Server], home: Home, bank: Bank, stores: dict[str, Store], chance: random.Random
) -> dict[str, Callable[[], None]]:
    return {
        "Web processes killed": partial(_kill, nodes, True, chance),
        "Workers killed": partial(_kill, nodes, False, chance),
        **{f"{name} crashes, and starts again": partial(_crash, store) for name, store in stores.items()},
        "The audit cannot be written": partial(_hide_audit, home),
        "The upstream hangs": partial(_sour, bank, "hangs"),
        "The upstream resets connections": partial(_sour, bank, "resets"),
    }


def _kill(nodes: list[Server], web: bool, chance: random.Random) -> None:
    killed = 0
    while killed < KILLS:
        time.sleep(chance.uniform(0.5, 2))
        with contextlib.suppress(OSError):  # it ended as it was looked at
            children = processes.tree(chance.choice(nodes).process.pid)[1:]
            if victims := [pid for pid in children if processes.serves_http(pid) == web]:
                os.kill(chance.choice(victims), signal.SIGKILL)
                killed += 1


def _crash(store: Store) -> None:
    store.crash()
    time.sleep(OUTAGE_SECONDS)
    store.start()


def _hide_audit(home: Home) -> None:
    home.query("ALTER TABLE tool_call_log RENAME TO hidden_log")
    time.sleep(OUTAGE_SECONDS)
    home.query("ALTER TABLE hidden_log RENAME TO tool_call_log")


def _sour(bank: Bank, mood: Any) -> None:
    bank.mood = mood
    time.sleep(OUTAGE_SECONDS)
    bank.mood = "well"
