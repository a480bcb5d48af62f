"""Starts and ends the servers, and reads their memory from Linux's /proc."""

import contextlib
import json
import os
import re
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx

FOLDER = Path(__file__).resolve().parent
START_SECONDS = 90


@dataclass(frozen=True)
class Server:
    pid: int
    port: int

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def get(self, path: str) -> Any:
        return httpx.get(self.url + path, trust_env=False).json()

    def memory(self) -> tuple[float, float, float]:
        """In MB: the resident size of the busiest process, which is the web process, its peak, and the tree's PSS."""
        tree = _tree(self.pid)
        web = max(tree, key=_processor_time)
        whole = sum(_megabytes(pid, "smaps_rollup", "Pss") for pid in tree)
        return _megabytes(web, "status", "VmRSS"), _megabytes(web, "status", "VmHWM"), whole


@dataclass(frozen=True)
class Gateway(Server):
    key: str
    home: Path

    def audited(self, tool: str) -> int:
        """How many calls of the tool have a row that says they succeeded."""
        with contextlib.closing(sqlite3.connect(self.home / "reach.sqlite3")) as database:
            query = "SELECT count(DISTINCT call_id) FROM tool_call_log WHERE tool_name = ? AND status = 'ok'"
            return int(database.execute(query, [tool]).fetchone()[0])


@contextlib.contextmanager
def running(*command: object, environment: dict[str, str] | None = None) -> Iterator[Server]:
    """The word PORT in the command stands for a free port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    words = [str(port if word == "PORT" else word) for word in command]
    quiet: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
    with subprocess.Popen(words, cwd=FOLDER.parent, env=environment, start_new_session=True, **quiet) as process:
        try:
            _wait_for(process, port)
            yield Server(process.pid, port)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def upstream() -> contextlib.AbstractContextManager[Server]:
    return running(sys.executable, "-m", "benchmarks.upstream", "PORT")


@contextlib.contextmanager
def gateway(service: Server) -> Iterator[Gateway]:
    """`reach serve` with its defaults, in a home of its own. That is not under /tmp, where commits may cost nothing."""
    with tempfile.TemporaryDirectory(prefix=".home-", dir=FOLDER) as home:
        ours = ("REACH_", "DATABASE_URL", "REDIS_URL")
        environment = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        environment |= {"REACH_HOME": home, "UPSTREAM_URL": service.url}
        reach = [sys.executable, str(FOLDER.parent / "manage.py")]
        subprocess.check_output([*reach, "apply", FOLDER / "tools.yaml"], env=environment)
        key = subprocess.check_output([*reach, "create_key", "--agent", "bench"], env=environment, text=True).strip()
        with running(*reach, "serve", "--port", "PORT", environment=environment) as server:
            yield Gateway(server.pid, server.port, key, Path(home))


def _wait_for(process: subprocess.Popen[bytes], port: int) -> None:
    end = time.monotonic() + START_SECONDS
    while process.poll() is None and time.monotonic() < end:
        with contextlib.suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.1)
    raise RuntimeError(f"This did not start: {json.dumps(process.args)}")


def _tree(pid: int) -> list[int]:
    parents = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            parents[int(folder.name)] = int(_stat(int(folder.name))[1])
    tree = [pid]
    for member in tree:
        tree += [child for child, parent in parents.items() if parent == member]
    return tree


def _stat(pid: int) -> list[str]:
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def _processor_time(pid: int) -> int:
    return sum(map(int, _stat(pid)[11:13]))


def _megabytes(pid: int, file: str, name: str) -> float:
    found = re.search(rf"^{name}:\s+(\d+) kB", Path(f"/proc/{pid}/{file}").read_text(), re.MULTILINE)
    return int(found[1]) / 1024 if found else 0
