"""An Ethernet switch for QEMU's `stream` back end.

QEMU's own hub will not do: its user network would hear what the guests say to each other, and refuse it.
"""

import socketserver
import threading
from contextlib import suppress


class Switch(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True

    def __init__(self, path):
        super().__init__(str(path), _Port)
        self.ports = set()
        self.by_address = {}
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Port(socketserver.StreamRequestHandler):
    def handle(self):
        self._sending = threading.Lock()
        self.server.ports.add(self)
        with suppress(OSError):
            while length := self.rfile.read(4):
                self._forward(length, self.rfile.read(int.from_bytes(length, "big")))
        self.server.ports.remove(self)

    def _forward(self, length, frame):
        destination, source = frame[:6], frame[6:12]
        self.server.by_address[source] = self
        known = self.server.by_address.get(destination)
        for port in [known] if known else self.server.ports - {self}:
            with port._sending, suppress(OSError):  # that guest is off
                port.request.sendall(length + frame)
