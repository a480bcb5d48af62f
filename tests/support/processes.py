"""The product and other servers as real processes."""

import atexit
import contextlib
import functools
import itertools
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx
import pytest

from tests.support.databases import new_database_url
from tests.support.waiting import until

ROOT = Path(__file__).resolve().parents[2]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def program(*names, folders=()):
    """The path of a program, or a skip."""
    search = os.pathsep.join([os.environ["PATH"], *map(str, folders)])
    if not (path := next(filter(None, (shutil.which(name, path=search) for name in names)), None)):
        pytest.skip(f"{names[0]} is not installed")
    return path


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Install:
    """The `reach` command. With no `home` it shares the test process's home and database."""

    def __init__(self, home=None, **environment):
        own = {"REACH_HOME": str(home), "DATABASE_URL": new_database_url()} if home else {}
        own |= {"REDIS_URL": new_redis_url()} if home else {}
        self.environment = os.environ | own | environment
        self.home = Path(self.environment["REACH_HOME"])
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.process = None
        self._log = tempfile.NamedTemporaryFile(suffix=".log")  # noqa: SIM115

    def run(self, *words, check=True):
        done = subprocess.run(
            self._command(words), env=self.environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        assert "Traceback" not in done.stderr and not (check and done.returncode), done.stderr
        return done

    def apply(self, **sections):
        with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
            json.dump(sections, file)
            file.flush()
            return self.run("apply", file.name)

    def start(self, *words):
        command = self._command([*(words or ["serve"]), "--port", self.port])
        output = {"stdin": subprocess.DEVNULL, "stdout": self._log, "stderr": self._log}
        self.process = subprocess.Popen(command, env=self.environment, start_new_session=True, **output)
        until(self.is_ready, 90)
        return self

    def kill(self):
        """Every process of it, with no chance to clean up."""
        if self.process:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
            self.process = None

    def client(self, key):
        return httpx.Client(base_url=self.url, headers={"Authorization": f"Bearer {key}"}, timeout=60, trust_env=False)

    @property
    def log(self):
        return Path(self._log.name).read_text()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.kill()
        self._log.close()

    def _command(self, words):
        return [sys.executable, str(ROOT / "manage.py"), *map(str, words)]

    def is_ready(self):
        assert self.process.poll() is None, self.log
        with contextlib.suppress(httpx.TransportError):
            return httpx.get(f"{self.url}/healthz", trust_env=False).status_code == 200


@contextlib.contextmanager
def redis_server():
    """Yields its address."""
    port = free_port()
    command = [program("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with subprocess.Popen([*command, "--databases", "500"], stdout=subprocess.DEVNULL) as process:
        try:
            until(lambda: accepts(port))
            yield f"redis://127.0.0.1:{port}/0"
        finally:
            process.kill()


@contextlib.contextmanager
def postgres_server():
    """Yields its address. It lasts until the script's input closes, which happens even if the tests are killed."""
    program("initdb", folders=Path("/usr/lib/postgresql").glob("*/bin"))
    command = [ROOT / ".ci/with-postgres", "sh", "-c", 'echo "$TEST_POSTGRES_URL"; cat']
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        url = process.stdout.readline().strip()
        assert url, "PostgreSQL did not start."
        yield url


def new_redis_url():
    """With TEST_REDIS set, an empty database on this process's own server. Else empty text, which means no Redis."""
    return f"{_own_redis().removesuffix('/0')}/{next(_redis_numbers)}" if os.environ.get("TEST_REDIS") else ""


_redis_numbers = itertools.count()


@functools.cache
def _own_redis():
    stack = contextlib.ExitStack()
    atexit.register(stack.close)
    return stack.enter_context(redis_server())
