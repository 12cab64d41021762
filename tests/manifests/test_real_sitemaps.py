"""Other generators' sitemaps come back valid and whole, or are refused for the right reason."""

import gzip
from collections import Counter
from urllib.parse import urlsplit

import pytest
from lxml import etree

from tests.support.judges import assert_valid, data, data_files, locs
from tests.support.world import World, counts

INDEXES = ("fixture-index.xml", "fixture-cdata-loc.xml", "fixture-padded-loc-index.xml")


def entries_of(content):
    """Each URL, and how many of each extension it has that Google would take."""
    if b"<" not in content:
        return {url: Counter() for url in content.decode("utf-8-sig").split()}
    return {
        url.findtext("{*}loc").strip(): Counter(
            name
            for child in url.iterchildren("{*}image", "{*}video", "{*}link", "{*}news")
            if (name := etree.QName(child).localname) != "video"
            or child.findtext("{*}thumbnail_loc")
        )
        for url in etree.fromstring(content.strip()).iterchildren("{*}url")
    }


@pytest.mark.parametrize(
    "name", [name for name in data_files("sitemap-files") if name not in INDEXES]
)
def test_republishing(name):
    content = data(f"sitemap-files/{name}").read_bytes()
    given = entries_of(gzip.decompress(content) if name.endswith(".gz") else content)
    for scheme, host in {urlsplit(url)[:2] for url in given}:
        world = World()
        world.upload("site.toml", f'scheme = "{scheme}"', host)
        report = world.build(name, content, host)
        own = {url: each for url, each in given.items() if urlsplit(url)[:2] == (scheme, host)}
        assert set(counts(report.left_out)) <= {"other_host", "duplicate"}
        (page,) = world.pages(host)
        assert_valid(page)
        served = entries_of(page)
        for url, extensions in own.items():
            if extensions.pop("news", 0):
                world.now = 0
                news = world.get("/sitemap-news.xml", host).body
                assert_valid(news)
                assert entries_of(news)[url] == {"news": 1}
        assert served == own
        assert len(locs(page)) == report.listed


@pytest.mark.parametrize("name", INDEXES)
def test_an_index_without_its_children_is_refused(name, world):
    (report,) = world.publish({name: data(f"sitemap-files/{name}").read_bytes()}).reports
    assert report.refusal.cause.startswith("It names 'http")
    assert "not beside it" in report.refusal.cause
