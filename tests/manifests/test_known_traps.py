"""Inputs that broke other generators. Each stands for a whole kind."""

import pytest

from tests.support.judges import assert_valid, lastmods
from tests.support.world import ORIGIN, World, counts

VIDEO = {"thumbnail_loc": "/t.jpg", "description": "d", "content_loc": "/v.mp4"}


@pytest.mark.parametrize(
    ("given", "listed"),
    [
        (["/café", "/caf%C3%A9", "/caf%c3%a9"], ["/caf%C3%A9"]),
        (["/a b.html"], ["/a%20b.html"]),
        (["/a%2Fb", "/a/b", "/a/b/"], ["/a%2Fb", "/a/b", "/a/b/"]),
        (["/55%+off"], ["/55%25+off"]),
        (["/s?f[x]=1", "/a|b"], ["/a%7Cb", "/s?f%5Bx%5D=1"]),
        (["/page#part"], ["/page"]),
        (["HTTPS://EXAMPLE.COM:443"], ["/"]),
        (["/a/../b/./c", "//example.com/d", "example.com/e"], ["/b/c", "/d", "/e"]),
    ],
)
def test_urls(given, listed, world):
    world.build("pages.txt", given)
    assert world.paths() == listed
    assert_valid(world.pages()[0])


@pytest.mark.parametrize(
    "text", ["/p?a=1&b=2", "<urlset><url><loc>/p?a=1&amp;b=2</loc></url></urlset>"]
)
def test_an_ampersand_is_escaped_once(text, world):
    world.build("pages.txt", text)
    assert f"<loc>{ORIGIN}/p?a=1&amp;b=2</loc>" in world.xml()


def test_an_international_host(world):
    world.build(
        "pages.txt",
        ["https://straße.example/a", "https://strasse.example/b"],
        "xn--strae-oqa.example",
    )
    assert list(lastmods(world.pages("xn--strae-oqa.example")[0])) == [
        "https://xn--strae-oqa.example/a"
    ]


def test_a_control_character_is_stripped_from_a_title_and_spoils_a_url(world):
    rows = [{"loc": "/a", "videos": [{**VIDEO, "title": "Ti\btle 🍞"}]}, {"loc": "/b\bc"}]
    report = world.build("pages.jsonl", rows)
    assert "<video:title>Title 🍞</video:title>" in world.xml()
    assert (counts(report.warnings), counts(report.left_out)) == (
        {"text_changed": 1},
        {"invalid": 1},
    )


@pytest.mark.parametrize(
    ("value", "lastmod", "warning"),
    [
        ("2024-01-08", "2024-01-08", None),
        ("2013-1-14", "2013-01-14", None),
        *[
            (f"2016-01-25 15:35:12{end}", "2016-01-25T15:35:12Z", None)
            for end in ("", ".000", " UTC", ".123456+00")
        ],
        ("2016-01-25T17:35+0200", "2016-01-25T15:35:00Z", None),
        *[
            (value, "2025-12-13T10:54:11Z", None)
            for value in (
                "Sat, 13 Dec 2025 10:54:11 UTC",
                "Sat Dec 13 2025 11:54:11 GMT+0100 (Central European Standard Time)",
                *(1765623251, "1765623251", 1765623251000),
            )
        ],
        ("03/04/2026", None, "ambiguous_date"),
        *[(value, None, None) for value in ("", None, "NULL", "\\N", "0000-00-00 00:00:00")],
        *[(value, None, "bad_date") for value in ("1940-12-22", "2026-13-45", "2027-01-01")],
    ],
)
def test_dates(value, lastmod, warning, world):
    report = world.build("pages.jsonl", [{"loc": "/a", "lastmod": value}])
    assert lastmods(world.pages()[0]) == {f"{ORIGIN}/a": lastmod}
    assert list(counts(report.warnings)) == ([warning] if warning else [])


@pytest.mark.parametrize(
    ("evidence", "lastmod"),
    [
        (["25/12/2025"], "2026-04-03"),
        (["12/25/2025"], "2026-03-04"),
        (["25/12/2025", "12/25/2025"], None),
    ],
)
def test_a_later_row_can_settle_the_order_of_day_and_month(evidence, lastmod, world):
    filler = [f"/filler/{number}," for number in range(30_000)]
    later = [f"/z{at},{date}" for at, date in enumerate(evidence)]
    world.build("pages.csv", ["loc,lastmod", "/a,03/04/2026", *filler, *later])
    assert lastmods(world.pages()[0])[f"{ORIGIN}/a"] == lastmod


def test_the_order_of_rows_changes_nothing():
    rows = [
        {"loc": "/b", "lastmod": "2025-01-01", "images": ["/1.jpg"]},
        {"loc": "/b", "lastmod": "2025-01-01", "images": ["/2.jpg"]},
        {"loc": "/a"},
        {"loc": "/b", "lastmod": "2024-01-01"},
    ]
    one, other = World(), World()
    one.build("pages.jsonl", rows)
    other.build("pages.jsonl", rows[::-1])
    assert one.xml() == other.xml()
