"""A store that hangs until the test lets it go. An answer before then did not wait for it."""

import asyncio
import threading
import time

import pytest

from tests.support.memory import Watched
from tests.support.servers import until
from tests.support.world import HOST, KeptLog, World
from waypost.app import wire_routes
from waypost.config import Config
from waypost.errors import StoreError
from waypost.web.http import Request
from waypost.web.responder import Responder
from waypost.web.silence import TimedStore

HOSTS = [f"h{number}.example" for number in range(100)]


class Process:
    def __init__(self, world):
        self.world, self.hanging, self.released = world, None, threading.Event()
        self.store = Watched(world.store, self._call)
        timed, config = TimedStore(self.store), Config("", refresh_seconds=30)
        self.routes = wire_routes(config, timed, KeptLog(), background=False, context=world.context)
        self._responder = Responder(self.routes, timed)

    def _call(self, method, key, call):
        if self.hanging is not None and self.hanging in key:
            self.released.wait(100)
            raise StoreError("timeout")
        return call()

    def hang(self, part_of_key=""):
        self.hanging = part_of_key
        self.world.wait(100)

    def respond(self, host, path="/robots.txt", on_lambda=False, **headers):
        sent = {k.replace("_", "-").encode(): v.encode() for k, v in headers.items()}
        response = self._responder.respond(Request(host, path, sent), on_lambda=on_lambda)
        return asyncio.wait_for(response, 20)

    def get(self, *request, **options):
        return run(self.respond(*request, **options))

    def get_at_once(self, host, path="/robots.txt", on_lambda=False):
        """None if the answer needed as much as one turn of the event loop."""

        async def first_turn():
            response = self._responder.respond(Request(host, path, {}), on_lambda=on_lambda)
            try:
                response.send(None)
            except StopIteration as finished:
                return finished.value
            return response.close()

        return run(first_turn())


def run(coroutine):
    # asyncio.run would take the current loop away from any Mangum in this process.
    loop = asyncio.new_event_loop()
    try:
        return loop.run_until_complete(coroutine)
    finally:
        loop.close()


@pytest.fixture
def process():
    process = Process(World())
    yield process
    process.released.set()


def test_every_kind_of_copy_is_served_and_after_the_first_at_once(process):
    world = process.world
    news = {"name": "N", "language": "en", "title": "T", "publication_date": "2026-05-28"}
    world.build("a.jsonl", [{"loc": "/a", "news": news}])
    world.build("site.toml", f'alias_of = "{HOST}"', "www.example.com")
    world.build("site.toml", "", "_.preview.example")
    for host in HOSTS:
        world.build("site.toml", "", host)
    asked = [(host, "/robots.txt") for host in ("www.example.com", "a.preview.example", *HOSTS)]
    asked += [(HOST, "/sitemap-a-1.xml.gz"), (HOST, "/sitemap-news.xml")]
    asked += [("www.example.com", "/sitemap.xml")]
    before = [process.get(*each)[:3] for each in asked]
    assert {status for status, *_ in before} == {200, 301}
    process.hang()
    assert process.get(*asked[0]).failure == "The store is not answering."
    assert [process.get_at_once(*each)[:3] for each in asked] == before
    # Forms that were never asked for can be made from what is held.
    assert b"/a<" in process.get_at_once(HOST, "/sitemap-a-1.xml").body
    assert process.get(HOSTS[0], accept_encoding="gzip").body.startswith(b"\x1f\x8b")


def test_without_a_copy_it_waits_for_the_503_and_never_says_404(process):
    process.world.build("a.txt", ["/a"])
    assert [process.get(host).status for host in (HOST, "new.example")] == [200, 404]
    process.hang()
    process.get(HOST)
    lacking = [("new.example", "/robots.txt"), (HOST, "/sitemap.xml"), (HOST, "/sitemap-b-1.xml")]
    assert [process.get_at_once(*each) for each in lacking] == [None] * 3
    process.released.set()
    assert [process.get(*each).status for each in lacking] == [503] * 3


@pytest.mark.parametrize("is_warm", [False, True])
def test_a_crowd_at_one_hanging_host_leaves_the_others_fresh(is_warm, process):
    for host in (HOST, "slow.example"):
        process.world.build("site.toml", "", host)
    if is_warm:
        process.get("slow.example")
    process.hang("slow.example")

    async def crowd():
        waiting = asyncio.gather(*(process.respond("slow.example") for _ in range(50)))
        await asyncio.sleep(0.1)
        other = await process.respond(HOST)
        if not is_warm:
            process.released.set()
        return other, {each.status for each in await waiting}

    other, statuses = run(crowd())
    assert (other.status, other.failure, statuses) == (200, "", {200 if is_warm else 503})
    if is_warm:
        assert not process.get(HOST, "/sitemap.xml").failure
        assert process.get_at_once("slow.example").status == 200


def test_it_finds_out_that_the_store_is_back(process):
    process.world.build("site.toml", "")
    process.get(HOST)
    process.hang()
    process.get(HOST)
    process.world.build("robots.txt", "User-agent: *\nDisallow: /new")
    process.hanging = None
    process.released.set()

    def is_fresh():
        process.world.wait(10)
        return b"/new" in process.get(HOST).body

    until(is_fresh, 20)


@pytest.mark.parametrize("on_lambda", [False, True])
def test_a_request_waits_again_once_the_store_has_gone_untried(on_lambda, process):
    process.world.build("site.toml", "")
    process.get(HOST)
    process.hang()
    process.get(HOST, on_lambda=on_lambda)
    waits = []
    for seconds in (20, 20, 0, 30):
        process.world.wait(seconds)
        waits.append(process.get_at_once(HOST, on_lambda=on_lambda) is None)
    assert waits == [False, on_lambda, False, True]


def test_slow_work_is_waited_for_while_the_store_answers(process):
    process.world.build("site.toml", "")
    process.get(HOST)
    process.world.build("robots.txt", "User-agent: *\nDisallow: /new")
    process.world.wait(100)
    build = process.routes.cache.build
    process.routes.cache.build = lambda *arguments: time.sleep(1) or build(*arguments)
    assert b"/new" in process.get(HOST).body
