from email.utils import parsedate_to_datetime

import pytest

from tests.support.events import function
from tests.support.memory import Watched
from tests.support.world import World


@pytest.mark.parametrize("paths", [["/sitemap-nope-1.xml"], ["/sitemap-news.xml"], "many"])
@pytest.mark.parametrize("host", ["example.com", "unknown.example"])
def test_missing_sitemaps_do_not_each_read_the_state(paths, host, world):
    world.build("pages.txt", ["/a"])
    store = Watched(world.store)
    get = world.instance(refresh=30, store=store)
    get("/sitemap.xml", host)
    store.calls.clear()
    asked = [f"/sitemap-x-{n}.xml" for n in range(1, 100)] if paths == "many" else paths * 100
    assert {get(path, host).status for path in asked} == {404}
    assert len(store.calls) == (3 if paths == "many" else 1)


def test_a_missing_sitemap_hides_neither_another_new_page_nor_itself_for_long(world):
    world.build("pages.txt", ["/a"])
    get = world.instance(refresh=10**9)
    assert get("/sitemap-late-1.xml").status == 404
    world.build("new.txt", ["/b"])
    assert get("/sitemap-new-1.xml").status == 200
    world.build("late.txt", ["/c"])
    world.wait(10)
    assert get("/sitemap-late-1.xml").status == 200


def test_last_modified_is_never_later_than_date_and_earns_no_wrong_304(directory, servers):
    world = World(directory)
    # A publisher whose clock is ahead of the server's.
    world.now = 4_000_000_000
    server = servers.uvicorn(directory.location, refresh_seconds=0)
    since = {}
    for number in range(3):
        world.publish(
            {"pages.txt": [f"/{number}"], "site.toml": f'sitemaps = "https://a.example/{number}"'}
        )
        for path in ("/robots.txt", "/sitemap.xml", "/sitemap-pages-1.xml.gz"):
            reply = server.get(path, **since.get(path, {}))
            date, modified = (reply.headers[name] for name in ("date", "last-modified"))
            assert reply.status == 200
            assert parsedate_to_datetime(modified) <= parsedate_to_datetime(date)
            since[path] = {"if_modified_since": modified}


def test_a_date_in_the_past_is_sent_as_it_is_and_revalidates(world):
    world.build("pages.txt", ["/a"])
    with function(world.store) as get:
        modified = get("/sitemap.xml").headers["last-modified"]
        assert parsedate_to_datetime(modified).timestamp() == world.state().stamps["index"].at
        assert get("/sitemap.xml", if_modified_since=modified).status == 304
