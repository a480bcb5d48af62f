"""The two sources of embeddings."""

import importlib.util
import multiprocessing
import os
import subprocess
import sys
import threading
import time
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Protocol

import numpy as np
from django.conf import settings

from gateway.discovery import endpoints
from gateway.discovery.endpoints import ModelFailed

LOAD_SECONDS = 600
# Many hosted models refuse more than 512 tokens, and a Chinese character can be one.
MAX_HOSTED_CHARS = 500


class Busy(ModelFailed):
    """Nothing is wrong with the model."""


class Encoder(Protocol):
    name: str

    def start(self) -> None:
        """May take minutes. Raises ModelFailed."""

    def embed(self, texts: list[str], seconds: float) -> np.ndarray:
        """One row a text. Raises ModelFailed."""


def configured() -> Encoder | None:
    if (model := settings.REACH_EMBEDDING_MODEL) in ("", "off"):
        return None
    if settings.REACH_EMBEDDING_URL:
        return Hosted(settings.REACH_EMBEDDING_URL, model, settings.REACH_EMBEDDING_KEY)
    return Local(model) if importlib.util.find_spec("onnxruntime") else None


class Hosted:
    def __init__(self, url: str, model: str, key: str) -> None:
        self.name, self._url, self._model, self._key = f"{model} at {url}", url, model, key

    def start(self) -> None:
        pass

    def embed(self, texts: list[str], seconds: float) -> np.ndarray:
        body = {"model": self._model, "input": [text[:MAX_HOSTED_CHARS] for text in texts], "encoding_format": "float"}
        reply = endpoints.post(self._url, "embeddings", self._key, body, seconds)
        try:
            rows = sorted(reply["data"], key=lambda row: row.get("index", 0))
            vectors = np.array([row["embedding"] for row in rows], np.float32)
        except (KeyError, TypeError, ValueError, AttributeError):
            raise ModelFailed("Its answer holds no embeddings.") from None
        if vectors.ndim != 2 or len(vectors) != len(texts) or not vectors.size or not np.isfinite(vectors).all():
            raise ModelFailed("Its answer does not hold one embedding for each text.")
        return vectors


class Local:
    def __init__(self, name: str) -> None:
        self.name = name
        self._turn = threading.Lock()
        self._running: tuple[subprocess.Popen[bytes], Connection] | None = None

    def start(self) -> None:
        if self._running:
            return
        ours, theirs = multiprocessing.Pipe()
        with theirs:
            program = [sys.executable, "-P", str(Path(__file__).with_name("onnx_model.py"))]
            process = subprocess.Popen(
                [*program, self.name, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=os.environ | {"HF_HUB_DISABLE_PROGRESS_BARS": "1"},
            )
        with self._turn:
            self._running = process, ours
            if failure := self._exchange(None, LOAD_SECONDS):
                self._stop()
                raise ModelFailed(failure.decode()[:500])

    def embed(self, texts: list[str], seconds: float) -> np.ndarray:
        vectors: list[np.ndarray] = []
        for text in texts:
            if vectors:
                # A lock is not fair: without a pause, a query would wait for all of these.
                time.sleep(0.0002)
            if not self._turn.acquire(timeout=seconds):
                raise Busy("It has too many texts to embed.")
            try:
                vectors.append(np.frombuffer(self._exchange(text, seconds), np.float32))
            finally:
                self._turn.release()
        return np.stack(vectors)

    def _exchange(self, text: str | None, seconds: float) -> bytes:
        if not self._running:
            raise ModelFailed("Its process has ended.")
        _, connection = self._running
        try:
            if text is not None:
                connection.send_bytes(text.encode(errors="replace"))
            if connection.poll(seconds):
                return connection.recv_bytes()
            cause = "It did not answer in time."
        except (EOFError, OSError):
            cause = "Its process has ended."
        # A late answer would be taken for that to the next text.
        self._stop()
        raise ModelFailed(cause)

    def _stop(self) -> None:
        if self._running:
            (process, connection), self._running = self._running, None
            connection.close()
            process.kill()
            process.wait()
