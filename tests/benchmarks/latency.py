"""A proxy on loopback that makes S3's stand-in slow, and counts the round trips."""

import http.client
import threading
import time
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class SlowProxy(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, port, seconds):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.endpoint = f"http://127.0.0.1:{self.server_port}"
        self.upstream, self.seconds = port, seconds
        self.replays, self._answers = False, {}
        self.calls = []  # when each arrived, and when its answer left
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def answer(self, method, path, body, headers):
        if not (self.replays and (method, path) in self._answers):
            with closing(http.client.HTTPConnection("127.0.0.1", self.upstream)) as upstream:
                upstream.request(method, path, body, headers)
                reply = upstream.getresponse()
                self._answers[method, path] = reply, reply.read()
        return self._answers[method, path]

    def round_trips(self):
        """The longest chain of calls in which each was made after the last was answered."""
        count, answered = 0, 0
        for began, ended in sorted(self.calls, key=lambda call: call[1]):
            if began >= answered:
                count, answered = count + 1, ended
        return count


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        began = time.perf_counter()
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        time.sleep(self.server.seconds)
        reply, data = self.server.answer(self.command, self.path, body, dict(self.headers))
        self.server.calls.append((began, time.perf_counter()))
        self.send_response_only(reply.status)
        for name, value in reply.getheaders():
            if name.lower() != "connection":
                self.send_header(name, value)
        with suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(data)

    do_HEAD = do_PUT = do_GET

    def log_message(self, *_):
        pass
