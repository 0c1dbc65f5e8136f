"""A real web server on loopback, which keeps its files in a dict and misbehaves on request."""

import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Site(ThreadingHTTPServer):
    """`faults[path]` lists what happens to the next requests: a status, a URL to go to, "cut" or "hang"."""

    def __init__(self, certificate_folder=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.files, self.faults, self.requests = {}, {}, []
        self.hanging, self.closing = threading.Event(), threading.Event()
        self.url = f"{'https' if certificate_folder else 'http'}://127.0.0.1:{self.server_port}"
        if certificate_folder:
            self.certificate, key = certificate_folder / "site.crt", certificate_folder / "site.key"
            request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=site"
            names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", self.certificate]
            subprocess.run([*request.split(), *names], check=True, capture_output=True)
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(self.certificate, key)
            self.socket = context.wrap_socket(self.socket, server_side=True)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        data, fault = self.server.files.get(self.path), self._fault()
        if fault in ("cut", "hang"):
            self._answer(200, data[: len(data) // 2], len(data))
            if fault == "hang":
                self.server.hanging.set()
                self.server.closing.wait()
        elif fault or data is None:
            self._refuse(fault or 404)
        else:
            self._answer(200, data, len(data))

    def do_PUT(self):
        data = self.rfile.read(int(self.headers["Content-Length"]))
        if fault := self._fault():
            self._refuse(fault)
        else:
            self.server.files[self.path] = data
            self._answer(201)

    def _fault(self):
        self.server.requests.append((self.path, self.headers["Authorization"]))
        faults = self.server.faults.get(self.path)
        return faults.pop(0) if faults else None

    def _refuse(self, fault):
        self._answer(*((307, b"", 0, fault) if isinstance(fault, str) else (fault,)))

    def _answer(self, status, data=b"", length=0, location=None):
        self.send_response(status)
        self.send_header("Content-Length", str(length))
        if location:
            self.send_header("Location", location)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
