"""A stand-in for an IndexNow endpoint, which holds each call to the protocol."""

import json
import re
from contextlib import contextmanager

from tests.support.servers import stub_server


class Endpoint:
    def __init__(self, get):
        """`get(path, host)` asks the served host."""
        self.get = get
        self.url = ""
        self.calls = []  # the URLs of each
        self.received = []
        # Replies to give first: a status, perhaps with headers and body, or a function for one.
        self.script = []

    def respond(self, request):
        call = json.loads(request.body)
        self.calls.append(call["urlList"])
        reply = self.script.pop(0) if self.script else self._judge(request, call)
        reply = reply() if callable(reply) else reply
        reply = (reply, {}, b"") if isinstance(reply, int) else reply
        if reply and reply[0] in (200, 202):
            self.received += call["urlList"]
        return reply

    def _judge(self, request, call):
        host, key, urls = call["host"], call["key"], call["urlList"]
        is_json = request.headers["content-type"] == "application/json; charset=utf-8"
        if request.command != "POST" or not is_json or not 0 < len(urls) <= 10_000:
            return 400
        hosts = {url.split("/")[2] for url in (*urls, call["keyLocation"])}
        if (
            not re.fullmatch(r"[A-Za-z0-9-]{8,128}", key)
            or hosts != {host}
            or len(set(urls)) < len(urls)
        ):
            return 422
        file = self.get("/" + call["keyLocation"].split("/", 3)[3], host)
        return 200 if (file.status, file.body) == (200, key.encode()) else 403

    def take(self):
        """The paths received since the last time."""
        received, self.received = self.received, []
        return ["/" + url.split("/", 3)[3] for url in received]


@contextmanager
def indexnow_endpoint(get):
    endpoint = Endpoint(get)
    with stub_server(endpoint.respond) as port:
        endpoint.url = f"http://127.0.0.1:{port}/indexnow"
        yield endpoint
