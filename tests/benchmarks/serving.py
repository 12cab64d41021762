"""Requests: through Mangum, in new processes, and under load."""

import contextlib
import os
import re
import shutil
import statistics
import subprocess
import sys
import time

from mangum import Mangum
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from tests.benchmarks.builds import fresh
from tests.benchmarks.measuring import PEERS, WORK, in_turns, show, timed
from tests.benchmarks.rows import manifest, robots
from tests.support.events import as_reply, http_event
from tests.support.judges import ROOT
from tests.support.memory import Watched
from tests.support.servers import Moto, Servers
from tests.support.world import HOST, World
from waypost.app import wire_app
from waypost.aws.adapter import Adapter
from waypost.config import Config
from waypost.stores.locations import open_store

PAGE = "/sitemap-pages-1.xml.gz"
VARIABLES = {"WAYPOST_HOST_HEADER": "x-forwarded-host"}


def stocked(location, *, built=True):
    world = World(open_store(str(location)))
    world.upload("pages.jsonl", manifest(50_000).read_bytes())
    world.upload("robots.txt", robots(20).read_bytes())
    if built:
        world.sync()
    return world.store


def function(store):
    config = Config("", host_header="x-forwarded-host", refresh_seconds=3600)
    return Adapter(wire_app(config, background=False, store=store))


@contextlib.contextmanager
def logging_to_a_file():
    with (WORK / "requests.log").open("w") as log, contextlib.redirect_stdout(log):
        yield


def bare(reply):
    async def endpoint(request):
        return Response(reply.body, media_type=reply.headers["content-type"])

    return Mangum(Starlette(routes=[Route("/{path}", endpoint)]), lifespan="off")


def warm(_):
    store = Watched(stocked(fresh()))
    for label, path, calls in (("robots.txt", "/robots.txt", 20_000), ("full page", PAGE, 1000)):
        event, ours = http_event(path), function(store)
        with logging_to_a_file():
            store.calls.clear()
            reply = as_reply(ours(event, None))
            cold_calls = len(store.calls)
            times = {ours: [], bare(reply): []}
            for _ in range(calls):
                for handler, taken in times.items():
                    began = time.perf_counter()
                    handler(event, None)
                    taken.append(time.perf_counter() - began)
        assert all(as_reply(each(event, None)).body == reply.body for each in list(times)[1:])
        mine, theirs = (statistics.median(each) * 1e6 for each in times.values())
        figure = f"{mine:,.0f} µs against {theirs:,.0f} µs, {mine / theirs:.2f}x"
        show(f"Warm {label} ({len(reply.body):,} bytes)", figure, "1.5x", mine <= 1.5 * theirs)
    warm_calls = len(store.calls) - cold_calls
    store.calls.clear()
    with logging_to_a_file():
        assert (
            function(store)(http_event(PAGE, if_none_match=reply.headers["etag"]), None)[
                "statusCode"
            ]
            == 304
        )
    reads = sum(key.endswith(".gz") for _, key in store.calls)
    figure = f"{cold_calls}; {warm_calls}; {reads}"
    is_met = cold_calls <= 5 and warm_calls == reads == 0
    show("Store calls: cold page; warm; page reads for a 304", figure, "5; 0; 0", is_met)


def cold(runs):
    subprocess.run([sys.executable, "-m", "compileall", "-q", ROOT / "handler"], check=True)
    with Servers(WORK) as servers:
        os.environ["AWS_ENDPOINT_URL"] = Moto(servers).endpoint
        env = {**VARIABLES, "WAYPOST_STORE": stocked(Moto.make_bucket("bench")).location}
        event = ROOT / "events/function-url-robots.json"
        ours, theirs = in_turns(
            runs * 7,
            ours=lambda: timed(sys.executable, PEERS / "first_request.py", event, env=env),
            theirs=lambda: timed(sys.executable, PEERS / "bare_cold_start.py"),
        ).values()
    ratio = ours.seconds / theirs.seconds
    figure = f"{ours.seconds * 1000:.0f} ms against {theirs.seconds * 1000:.0f} ms, {ratio:.2f}x"
    show("Cold start to first robots.txt, S3 on loopback", figure, "1.15x", ratio <= 1.15)


def first(runs):
    def reported(run):
        return run._replace(seconds=float(run.output.splitlines()[-1]))

    def ours():
        env = {**VARIABLES, "WAYPOST_STORE": stocked(fresh(), built=False).location}
        return reported(
            timed(
                sys.executable,
                PEERS / "first_request.py",
                ROOT / "events/function-url-page.json",
                env=env,
            )
        )

    waypost, django = in_turns(
        runs * 2,
        ours=ours,
        django=lambda: reported(timed(sys.executable, PEERS / "django_page.py", manifest(50_000))),
    ).values()
    show("First request for an unbuilt 50,000-URL manifest", f"{waypost.seconds:.2f} s")
    show("Django, any request for the same page", f"{django.seconds:.2f} s")


def hosts(_):
    def megabytes():
        with open("/proc/self/statm") as statm:
            return int(statm.read().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6

    world = World(open_store(str(fresh())))
    names = [f"site-{number}.example" for number in range(10_000)]
    for name in names:
        world.upload("pages.txt", [f"/page/{number}" for number in range(100)], name)
        world.sync(name)
    events = [http_event(path, name) for name in names for path in ("/robots.txt", "/sitemap.xml")]
    store = Watched(world.store)
    handler, before = function(store), megabytes()
    for label in ("first visit", "warm"):
        store.calls.clear()
        began = time.perf_counter()
        with logging_to_a_file():
            assert all(handler(event, None)["statusCode"] == 200 for event in events)
        each = (time.perf_counter() - began) / len(events) * 1e6
        grown = megabytes() - before
        figure = f"{each:,.0f} µs a request, {len(store.calls):,} store calls, {grown:.0f} MB more"
        show(f"10,000 hosts of 100 URLs, {label}", figure)


def load(_):
    if not shutil.which("wrk"):
        return show("Requests per second", "not run: wrk is not installed")
    with Servers(WORK) as servers:
        server = servers.uvicorn(stocked(fresh()).location)
        etag = server.get(PAGE).headers["etag"]
        for label, path, more in (
            ("robots.txt", "/robots.txt", []),
            ("304 for a page", PAGE, ["-H", f"If-None-Match: {etag}"]),
            ("full page", PAGE, []),
        ):
            url = f"http://127.0.0.1:{server.port}{path}"
            output = timed(
                "wrk", "-t1", "-c16", "-d8s", "--latency", "-H", f"Host: {HOST}", *more, url
            ).output
            assert "Non-2xx" not in output
            rate, p99 = (
                re.search(rf"{name}\s+(\S+)", output)[1] for name in ("Requests/sec:", " 99%")
            )
            show(
                f"One uvicorn worker, 16 connections: {label}",
                f"{float(rate):,.0f} a second, p99 {p99}",
            )
    return server.log.unlink()


SUITES = {"warm": warm, "cold": cold, "first": first, "hosts": hosts, "load": load}
