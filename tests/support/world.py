"""One store, one clock, and short ways to upload, build and ask."""

import gzip
import io
import json
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tests.support.judges import locs
from tests.support.memory import MemoryStore
from waypost.diagnose.status import host_status
from waypost.errors import Refused
from waypost.limits import PageLimits
from waypost.manifests.local import collect_inputs
from waypost.releases.publish import Published, publish
from waypost.releases.sync import sync_for_request, sync_host
from waypost.reports import Report
from waypost.sections.context import BuildContext
from waypost.state.snapshots import read_snapshot, read_state
from waypost.web.host_cache import HostCache
from waypost.web.http import Request
from waypost.web.routes import Routes

HOST = "example.com"
ORIGIN = f"https://{HOST}"
START = 1_780_000_000  # 2026-05-28T20:26:40Z


class Reply(NamedTuple):
    status: int
    headers: dict
    body: bytes

    @property
    def content(self):
        return gzip.decompress(self.body) if self.body.startswith(b"\x1f\x8b") else self.body

    @property
    def text(self):
        return self.content.decode()


def numbered(count, prefix="/p", start=0):
    return [f"{prefix}{number:07}" for number in range(start, start + count)]


def as_bytes(content):
    """Text, bytes, or a list of lines in which a dict stands for its JSON."""
    if isinstance(content, list):
        content = "".join(
            f"{each if isinstance(each, str) else json.dumps(each)}\n" for each in content
        )
    return content.encode() if isinstance(content, str) else content


class World:
    def __init__(self, store=None, **limits):
        self.now = START
        self.store = store or MemoryStore(lambda: self.now)
        self.reports = []
        self.context = BuildContext(
            self.store,
            role="builder",
            limits=PageLimits(**limits),
            clock=lambda: self.now,
            sleep=self.wait,
            on_report=lambda report, _: self.reports.append(report),
        )

    def wait(self, seconds):
        self.now += seconds

    def upload(self, name, content, host=HOST):
        self.store.put(f"sites/{host}/{name}", as_bytes(content))

    def delete(self, name, host=HOST):
        self.store.delete(f"sites/{host}/{name}")

    def sync(self, host=HOST, **options):
        """The reports of whatever was built."""
        self.reports.clear()
        sync_host(self.context, host, **options)
        return list(self.reports)

    def build(self, name, content, host=HOST):
        """Upload and build, and give that file's report."""
        self.upload(name, content, host)
        is_settings = name in ("site.toml", "robots.txt")
        return next(each for each in self.sync(host) if (each.section is None) == is_settings)

    def publish(self, files, host=HOST, section=None, force=False, strict=False, context=None):
        with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
            for name, content in files.items():
                Path(folder, name).write_bytes(as_bytes(content))
            paths = [f"{folder}/{name}" for name in files]
            try:
                uploads = collect_inputs(host, paths, section, io.BytesIO(), stack)
            except Refused as error:
                return Published([Report(host, None, refusal=error.refusal)])
            context = replace(context or self.context, role="command")
            return publish(context, host, uploads, force=force, strict=strict)

    def state(self, host=HOST):
        return read_state(self.store, host)[0]

    def status(self, host=HOST):
        return host_status(self.store, read_snapshot(self.store, host), self.now, reports=True)

    def instance(self, refresh=0, builds=False, store=None, unknown="404"):
        """A process with a memory of its own, as a function like `get`."""
        store = store or self.store

        def sync(host, manifests):
            snapshot = read_snapshot(store, host)
            if builds and snapshot.is_known:
                return sync_for_request(
                    replace(self.context, store=store), snapshot, manifests=manifests
                )
            return snapshot

        routes = Routes(
            HostCache(store, sync, refresh, self.context.clock), unknown, self.context.clock
        )

        def get(path, host=HOST, **headers):
            sent = {k.replace("_", "-").encode(): v.encode() for k, v in headers.items()}
            answer = routes.respond(Request(host, path, sent), True)
            return Reply(
                answer.status, {k.decode(): v.decode() for k, v in answer.headers}, answer.body
            )

        return get

    def get(self, path, host=HOST, **headers):
        """What a new process serves, without building anything."""
        return self.instance()(path, host, **headers)

    def pages(self, host=HOST):
        """The XML of every page, reached from /sitemap.xml."""
        top = self.get("/sitemap.xml", host)
        assert top.status == 200
        if b"<sitemapindex" not in top.body[:200]:
            return [top.body]
        return [self.get("/" + url.rpartition("/")[2], host).content for url in locs(top.body)]

    def xml(self, host=HOST):
        return b"".join(self.pages(host)).decode()

    def paths(self, host=HOST):
        return ["/" + url.split("/", 3)[3] for page in self.pages(host) for url in locs(page)]


def counts(findings):
    return {finding.code: finding.count for finding in findings}
