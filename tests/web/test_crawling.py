"""A real crawler, starting from robots.txt."""

import gzip
import subprocess
import sys
from urllib.parse import unquote

from tests.support.judges import assert_valid, data, locs
from tests.support.servers import until
from tests.support.world import World

HOST = "name.test"
CRAWL = """
import sys
from usp.tree import sitemap_tree_for_homepage
tree = sitemap_tree_for_homepage(sys.argv[1], use_known_paths=False)
print("\\n".join(page.url for page in tree.all_pages()))
"""


def crawl(paths, directory, servers):
    """The URLs that ultimate-sitemap-parser finds. It asks only the server, as its proxy."""
    world = World(directory)
    world.upload("site.toml", 'scheme = "http"', HOST)
    world.upload("pages.txt.gz", gzip.compress("\n".join(paths).encode(), 1), HOST)
    server = servers.uvicorn(directory.location, refresh_seconds=1)
    until(lambda: server.get("/sitemap.xml", HOST).status == 200)
    env = {f"{scheme}_proxy": f"http://127.0.0.1:{server.port}" for scheme in ("http", "https")}
    command = [sys.executable, "-c", CRAWL, f"http://{HOST}/"]
    found = subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout
    index = server.get("/sitemap.xml", HOST).body
    return found.split(), [index, *(server.get(url, HOST).content for url in locs(index))]


def test_real_paths_come_back_once_each(directory, servers):
    paths = gzip.decompress(data("paths/mdn-paths.txt.gz").read_bytes()).decode().splitlines()
    found, files = crawl(paths, directory, servers)
    assert len(paths) == 74_272
    # One holds U+0008, which makes a row invalid. The report names it.
    (invalid,) = World(directory).status(HOST).reports[0].left_out
    assert (invalid.count, "\b" in paths.pop(invalid.examples[0].line - 1)) == (1, True)
    assert len(found) == len(set(found)) == 74_271
    assert sorted(map(unquote, found)) == sorted(unquote(f"http://{HOST}{path}") for path in paths)
    for xml in files:
        assert_valid(xml)


def test_a_million_come_back_once_each_in_25_pages(directory, servers):
    paths = [f"/p/{number * 7919 % 1_000_000}" for number in range(1_000_000)]
    found, files = crawl(paths, directory, servers)
    assert sorted(found) == sorted(f"http://{HOST}{path}" for path in paths)
    assert len(files) == 1 + 25
    # The crawler drops repeats, so it alone would not show one.
    assert sum(xml.count(b"<url>") for xml in files) == 1_000_000
    for xml in files:
        assert_valid(xml)
