"""Requests that overlap."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from tests.support.memory import Watched
from tests.support.world import HOST
from waypost.app import wire_app
from waypost.config import Config

STATE = f"built/{HOST}/state.json"


def test_cold_requests_that_come_together_share_one_read(world):
    def slow(method, key, call):
        everyone_has_asked.wait(60)
        return call()

    world.build("pages.txt", ["/a"])
    store, everyone_has_asked = Watched(world.store, slow), threading.Event()
    get = world.instance(refresh=30, store=store)
    with ThreadPoolExecutor(8) as pool:
        replies = [pool.submit(get, "/robots.txt") for _ in range(8)]
        time.sleep(0.2)
        everyone_has_asked.set()
    assert [reply.result().status for reply in replies] == [200] * 8
    assert store.calls.count(("read", STATE)) == 1


def test_a_read_that_was_overtaken_does_not_bring_the_old_release_back(world):
    def overtake(method, key, call):
        result = call()
        if key == "sites/_defaults.toml" and not overtaken:
            overtaken.append(world.build("pages.txt", ["/new"]))
            world.wait(1)
            assert "/new" in get("/sitemap.xml").text
        return result

    world.build("pages.txt", ["/old"])
    overtaken = []
    get = world.instance(refresh=30, store=Watched(world.store, overtake))
    assert get("/robots.txt").status == 200
    assert "/new" in get("/sitemap.xml").text


def test_robots_txt_does_not_queue_behind_sitemaps(world):
    def hang_on_pages(method, key, call):
        if key.endswith(".xml.gz"):
            released.wait(60)
        return call()

    async def status(path, host):
        sent = []

        async def send(message):
            sent.append(message)

        scope = {"type": "http", "method": "GET", "path": path, "query_string": b""}
        await app({**scope, "headers": [(b"host", host.encode())]}, None, send)
        return sent[0]["status"]

    async def crawl():
        sitemaps = [asyncio.ensure_future(status("/sitemap.xml", host)) for host in hosts[1:]]
        await asyncio.sleep(0)
        try:
            robots = await asyncio.wait_for(status("/robots.txt", hosts[0]), 20)
        finally:
            released.set()
        return {robots, *await asyncio.gather(*sitemaps)}

    hosts, released = [f"{number}.example" for number in range(70)], threading.Event()
    for host in hosts:
        world.build("pages.txt", ["/a"], host)
    app = wire_app(Config(""), background=False, store=Watched(world.store, hang_on_pages))
    with closing(asyncio.new_event_loop()) as loop:
        assert loop.run_until_complete(crawl()) == {200}
