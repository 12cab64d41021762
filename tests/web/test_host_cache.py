from tests.support.events import function
from waypost.web.clock import ExpiryClock
from waypost.web.host_cache import Cache


def test_the_cache_drops_the_least_recently_used_past_its_bytes():
    cache = Cache(100)
    for key in "abc":
        cache.put(key, key, 30)
    cache.get("a")
    cache.put("c", "c", 35)
    cache.put("d", "d", 30)
    assert ([key for key in "abcd" if cache.get(key)], cache.bytes) == (["a", "c", "d"], 95)


def test_time_passes_if_either_clock_says_so():
    now = {"monotonic": 0, "wall": 1_000_000}
    clock = ExpiryClock(lambda: now["monotonic"], lambda: now["wall"])

    def passes(monotonic, wall):
        before = clock()
        now.update(monotonic=now["monotonic"] + monotonic, wall=now["wall"] + wall)
        return clock() - before

    # Running, frozen, set back, and frozen after being set back.
    assert [passes(5, 5), passes(0, 40), passes(5, -3600), passes(0, 40)] == [5, 40, 5, 40]


def test_a_function_that_was_frozen_reads_the_store_again(world, monkeypatch):
    wall = [0]
    monkeypatch.setattr("waypost.app.ExpiryClock", lambda: ExpiryClock(lambda: 1, lambda: wall[0]))
    world.build("pages.txt", ["/a"])
    with function(world.store, refresh_seconds=30) as get:
        get("/sitemap.xml")
        world.build("pages.txt", ["/new"])
        assert "/new" not in get("/sitemap.xml").text
        wall[0] += 31
        assert "/new" in get("/sitemap.xml").text
