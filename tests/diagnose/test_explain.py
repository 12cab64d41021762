import pytest

from tests.support.world import HOST, ORIGIN, World
from waypost.diagnose.explain import Listing, RuleMatch, explain

ROBOTS = """User-agent: *
Disallow: /

User-agent: Googlebot
Disallow: /shop
Allow: /shop/sale
Disallow: /*.pdf$
"""


@pytest.fixture
def world():
    world = World(urls=1)
    world.upload("robots.txt", ROBOTS)
    rows = [
        {"loc": "/shop/sale/é?a&b", "lastmod": "2025-01-01"},
        {"loc": "/a/"},
        {"loc": "/gone", "status": 410},
    ]
    world.build("pages.jsonl", [*rows, {"loc": "/shop/1"}, {"loc": f"http://{HOST}/plain"}])
    return world


def test_the_winning_rule_those_it_beat_and_the_page(world):
    found = explain(world.store, f"{ORIGIN}/shop/sale/é?a&b#top")
    assert (found.allowed, found.listed, found.group) == (True, True, ["Googlebot"])
    assert "the * rules do not apply" in found.group_reason
    assert found.winner == RuleMatch("Allow: /shop/sale", "robots.txt", 6)
    assert found.beaten == [RuleMatch("Disallow: /shop", "robots.txt", 5)]
    assert found.listings == [Listing("pages", f"{ORIGIN}/sitemap-pages-2.xml.gz", "2025-01-01")]


@pytest.mark.parametrize(
    ("agent", "group"),
    [
        ("bingbot", "*"),
        ("googlebot-image", "Googlebot"),
        ("Mozilla/5.0 (compatible; Googlebot/2.1)", "Googlebot"),
    ],
)
def test_the_group_that_applies(agent, group, world):
    found = explain(world.store, f"{HOST}/a/", agent)
    assert (found.group, found.allowed) == ([group], group != "*")


@pytest.mark.parametrize(
    ("url", "code", "line"),
    [
        (f"{HOST}/gone", "status", 3),
        (f"{HOST}/shop/1", "disallowed", 4),
        (f"http://{HOST}/plain", "other_host", 5),
    ],
)
def test_the_reason_and_source_line_for_leaving_it_out(url, code, line, world):
    (row,) = explain(world.store, url).left_out
    assert (row.code, row.file, row.line) == (code, "pages.jsonl", line)


def test_a_url_in_no_manifest_gets_the_likely_reasons(world):
    world.build("more.txt", [])
    world.upload("new.txt", ["/a"])
    notes = " ".join(explain(world.store, f"{HOST}/a").notes)
    for words in ("No manifest", "/a/ is listed", "not built yet", "refused. more.txt"):
        assert words in notes


def test_aliases_and_wildcards(world):
    world.build("site.toml", f'alias_of = "{HOST}"', "www.example.com")
    world.build("site.toml", "", "_.preview.example.com")
    assert explain(world.store, "www.example.com/shop").winner.rule == "Disallow: /shop"
    found = explain(world.store, "pr-1.preview.example.com")
    assert (found.allowed, found.listed, "wildcard" in found.notes[0]) == (False, False, True)
