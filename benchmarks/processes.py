"""Ports, and what Linux's /proc says of a process."""

import contextlib
import re
import socket
import subprocess
import time
from pathlib import Path

START_SECONDS = 90


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def wait_for_port(process: subprocess.Popen[bytes], port: int) -> None:
    end = time.monotonic() + START_SECONDS
    while process.poll() is None and time.monotonic() < end:
        with contextlib.suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.1)
    raise RuntimeError(f"This did not start: {process.args!r}")


def tree(pid: int) -> list[int]:
    """The process, then its descendants."""
    parents = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            parents[int(folder.name)] = int(_stat(int(folder.name))[1])
    members = [pid]
    for member in members:
        members += [child for child, parent in parents.items() if parent == member]
    return members


def processor_seconds(pid: int) -> float:
    return sum(map(int, _stat(pid)[11:13])) / 100


def megabytes(pid: int, file: str, name: str) -> float:
    found = re.search(rf"^{name}:\s+(\d+) kB", Path(f"/proc/{pid}/{file}").read_text(), re.MULTILINE)
    return int(found[1]) / 1024 if found else 0


def serves_http(pid: int) -> bool:
    """Granian's web processes, and no others, have threads of its Rust runtime."""
    return any("tokio" in name.read_text() for name in Path(f"/proc/{pid}/task").glob("*/comm"))


def _stat(pid: int) -> list[str]:
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
