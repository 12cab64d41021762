"""Small inputs after the shapes of public files, each with its right result."""

import pytest

from tests.support.judges import assert_valid, data, lastmods
from tests.support.world import ORIGIN, counts

AB = {"/": None, "/a": None}
# The listed paths with their dates, why rows are left out, and the cautions.
CASES = {
    "frog-fr": ({"/": None}, {"status": 2, "not_a_page": 1}, {}),
    "frog-es": ({"/": None}, {"noindex": 1}, {}),
    "draft-flag": ({"/live": None}, {"status": 1}, {}),
    "ahrefs-updated": ({"/rye": None, "/spelt": None}, {"duplicate": 1}, {"date_not_used": 1}),
    "semrush-hreflang": (AB, {}, {}),
    "next-app-routes": (dict.fromkeys(["/", "/about", "/shop"]), {}, {}),
    "next-prerender": (dict.fromkeys(["/", "/about"]), {}, {}),
    "contentlayer-path": (dict.fromkeys(["/blog/one", "/blog/two"]), {}, {}),
    "sjs-video": ({"/v": None}, {}, {}),
    "rss": ({"/one": "2026-03-03T08:00:00Z"}, {}, {}),
    "atom": ({"/one": "2026-03-03T08:00:00Z"}, {}, {}),
    "product-feed": ({"/p/rye": None}, {}, {}),
    "wxr": ({"/live/": None}, {"status": 2, "not_a_page": 1}, {}),
    "route-template": (
        dict.fromkeys(["/blog/first", "/blog/%5Bslug%5D", "/shop/:id", "/project/%3Cname%3E"]),
        {},
        {"suspect_url": 3},
    ),
    "undefined-slug": (
        dict.fromkeys(["/blog/first", "/blog/undefined", "/blog/null"]),
        {},
        {"suspect_url": 2},
    ),
    "double-slash": (dict.fromkeys(["/about", "//about", "//"]), {}, {"suspect_url": 2}),
    "amp-twice": ({"/a": None}, {}, {"suspect_url": 1}),
    "sitemap-relative": (AB, {}, {"sitemap_unreachable": 1}),
    "sitemap-localhost": (AB, {}, {"sitemap_unreachable": 1}),
    "sitemap-dead": (AB, {}, {"sitemap_unreachable": 1}),
    "blocks-assets": (AB, {}, {"assets_blocked": 1}),
}
XML = {
    "sjs-video": [
        '<video:restriction relationship="deny">DE AT<',
        '<video:platform relationship="allow">tv<',
    ],
    "amp-twice": ["/img?w=768&amp;amp;q=80<"],
    "semrush-hreflang": [f"<url><loc>{ORIGIN}/a</loc></url>"],
}


def files_of(case):
    return {path.name: path.read_bytes() for path in data(f"outside-cases/{case}").iterdir()}


@pytest.mark.parametrize("case", CASES)
def test_published(case, world):
    listed, left_out, cautions = CASES[case]
    files = files_of(case)
    reports = world.publish(files, strict=True).reports
    assert [report.refusal for report in reports] == [None] * len(files)
    assert lastmods(world.pages()[0]) == {ORIGIN + path: date for path, date in listed.items()}
    assert counts(reports[-1].left_out) == left_out
    assert counts(each for report in reports for each in report.cautions) == cautions
    assert all(text in world.xml() for text in XML.get(case, ()))
    assert world.get("/robots.txt").body.startswith(files.get("robots.txt", b""))
    assert_valid(world.pages()[0])


@pytest.mark.parametrize(
    ("case", "words"),
    [("woo-ru", "No column holds the pages' URLs"), ("gsc-validation", "not public: 2")],
)
def test_refused(case, words, world):
    assert words in world.publish(files_of(case)).reports[0].refusal.cause
