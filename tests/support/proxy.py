"""An outbound proxy on loopback that, whatever it is asked for, connects only to one loopback port."""

import select
import socket
import threading
from socketserver import BaseRequestHandler, ThreadingTCPServer


class Proxy(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, upstream_port):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream_port, self.asked, self.refuses = upstream_port, [], False
        self.address = f"127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def handle_error(self, request, client_address):
        """Either end may hang up."""

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class _Handler(BaseRequestHandler):
    def handle(self):
        head = self.request.recv(65536)
        self.server.asked.append(head.decode())
        if self.server.refuses:
            self.request.sendall(b"HTTP/1.1 403 -\r\nContent-Length: 0\r\n\r\n")
            return
        with socket.create_connection(("127.0.0.1", self.server.upstream_port)) as upstream:
            if head.startswith(b"CONNECT "):
                self.request.sendall(b"HTTP/1.1 200 -\r\n\r\n")
            else:
                upstream.sendall(head)
            other = {self.request: upstream, upstream: self.request}
            while (ready := select.select(other, [], [], 10)[0]) and (data := ready[0].recv(65536)):
                other[ready[0]].sendall(data)
