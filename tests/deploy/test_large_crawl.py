from tests.support.crawler import HOST, serve_and_crawl
from tests.support.judges import assert_valid


def test_a_million_come_back_once_each_in_25_pages(directory, servers):
    paths = [f"/p/{number * 7919 % 1_000_000}" for number in range(1_000_000)]
    found, files = serve_and_crawl(paths, directory, servers)
    assert sorted(found) == sorted(f"http://{HOST}{path}" for path in paths)
    assert len(files) == 1 + 25
    # The crawler drops repeats, so it alone would not show one.
    assert sum(xml.count(b"<url>") for xml in files) == 1_000_000
    for xml in files:
        assert_valid(xml)
