"""The upstream. It honours no idempotency key, so every write that arrives takes effect."""

import json
import socket
import struct
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Literal

HANG_SECONDS = 5


class Bank(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.mood: Literal["well", "hangs", "resets"] = "well"
        # Each write's number, and the call id that it carried.
        self.writes: list[tuple[int, str]] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A gateway that is killed drops its connections."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Bank

    def do_GET(self) -> None:
        self._answer(0)

    def do_POST(self) -> None:
        given = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.writes.append((given["number"], self.headers["Idempotency-Key"]))
        self._answer(given["seconds"])

    def _answer(self, seconds: float) -> None:
        if self.server.mood == "resets":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.close_connection = True
            self.connection.close()
            return
        time.sleep(HANG_SECONDS if self.server.mood == "hangs" else seconds)
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}")

    def log_message(self, *args: Any) -> None:
        pass
