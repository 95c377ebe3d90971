"""A proxy in front of MinIO that fails as real stores do."""

import http.client
import math
import threading
import time
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

REFUSALS = {"slow down": (503, "SlowDown"), "500": (500, "InternalError"), "denied": (403, "AccessDenied")}


@dataclass
class Rule:
    method: str
    path: str
    fault: object  # A name, or something to do before the request is passed on.
    times: float


class Proxy(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), Handler)
        self.upstream, self.url = upstream.removeprefix("http://"), f"http://127.0.0.1:{self.server_port}"
        self.rules, self.requests, self.lock, self.closed = [], [], threading.Lock(), threading.Event()

    def fail(self, method, path, fault, times=math.inf):
        self.rules.append(Rule(method, path, fault, times))
        return self.rules[-1]

    def times_of(self, method, path):
        return [at for own_method, own_path, at in self.requests if own_method == method and path in own_path]

    def fault_for(self, method, path):
        with self.lock:
            self.requests.append((method, path, time.monotonic()))
            for rule in self.rules:
                if rule.method == method and rule.path in path and rule.times:
                    rule.times -= 1
                    return rule.fault
        return None


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = self.server.fault_for(self.command, self.path)
        if fault in REFUSALS:
            status, code = REFUSALS[fault]
            # Real stores quote the access key in such messages.
            quoted = self.headers["Authorization"]
            body = f"<Error><Code>{code}</Code><Message>{quoted}</Message></Error>".encode()
            return self.answer(status, [("Content-Length", len(body))], body)
        if callable(fault):
            fault()
        with closing(http.client.HTTPConnection(self.server.upstream)) as store:
            store.request(
                self.command, self.path, sent, {k: v for k, v in self.headers.items() if k != "Expect"}
            )
            response = store.getresponse()
            body = response.read()
        self.close_connection = isinstance(fault, str)
        if fault == "no answer":
            return None
        is_cut = fault in ("dropped", "stalled", "trickle")
        self.answer(response.status, response.getheaders(), body[: len(body) // 2] if is_cut else body)
        if fault == "stalled":
            self.server.closed.wait()
        with suppress(OSError):
            while fault == "trickle" and not self.server.closed.wait(0.1):
                self.wfile.write(b"\0")

    do_GET = do_PUT = do_HEAD = do_DELETE = relay

    def answer(self, status, headers, body):
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(
                *(("Content-Length", len(body)) if name == "Transfer-Encoding" else (name, value))
            )
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def log_message(self, *_):
        pass


@contextmanager
def faulty_proxy(upstream):
    with Proxy(upstream) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.closed.set()
            server.shutdown()
