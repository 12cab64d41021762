from waypost.web.host_cache import Cache


def test_the_cache_drops_the_least_recently_used_past_its_bytes():
    cache = Cache(100)
    for key in "abc":
        cache.put(key, key, 30)
    cache.get("a")
    cache.put("c", "c", 35)
    cache.put("d", "d", 30)
    assert ([key for key in "abcd" if cache.get(key)], cache.bytes) == (["a", "c", "d"], 95)
