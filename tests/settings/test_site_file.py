import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.judges import google_allows
from tests.support.world import ORIGIN, World, counts

GROUPS = """\
[[group]]
agents = ["*"]
disallow = ["/admin/", "/café"]
allow = ["/admin/help/"]

[[group]]
agents = ["bingbot"]
inherit = true
crawl_delay = 5

[[group]]
agents = "Pinterest"
"""


def test_groups_become_robots_txt(world):
    world.upload("pages.txt", ["/"])
    world.build("site.toml", 'sitemaps = ["https://example.com/shop/map.xml"]\n' + GROUPS)
    rules = "Allow: /admin/help/\nDisallow: /admin/\nDisallow: /caf%C3%A9\n"
    assert world.get("/robots.txt").text == (
        f"User-agent: *\n{rules}\nUser-agent: bingbot\n{rules}Crawl-delay: 5\n\n"
        "User-agent: Pinterest\nDisallow:\n\n"
        f"Sitemap: {ORIGIN}/sitemap.xml\nSitemap: {ORIGIN}/shop/map.xml\n"
    )


def test_a_host_with_no_rules_allows_everything(world):
    world.build("pages.txt", ["/"])
    expected = f"User-agent: *\nDisallow:\n\nSitemap: {ORIGIN}/sitemap.xml\n"
    assert world.get("/robots.txt").text == expected


def test_block_ai_blocks_by_purpose_and_spares_a_crawler_with_its_own_group(world):
    world.build("site.toml", 'block_ai = ["training", "user"]\n[[group]]\nagents = ["CCBot"]')
    text = world.get("/robots.txt").text
    agents = ["GPTBot", "ChatGPT-User", "OAI-SearchBot", "CCBot", "Googlebot"]
    assert [google_allows(text, each, ORIGIN) for each in agents] == [
        False,
        False,
        True,
        True,
        True,
    ]


def test_crawl_false_survives_a_cdn_that_prepends_allow(world):
    world.build("site.toml", "crawl = false")
    prepended = "User-agent: *\nAllow: /\n\n" + world.get("/robots.txt").text
    assert not google_allows(prepended, "Googlebot", f"{ORIGIN}/page")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_however_it_was_saved(encoding, end):
    clean, saved = World(), World()
    clean.build("site.toml", GROUPS)
    saved.build("site.toml", GROUPS.replace("\n", end).encode(encoding))
    assert saved.get("/robots.txt") == clean.get("/robots.txt")


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("\ncrawll = true", 2, "Did you mean 'crawl'?"),
        ('[[group]]\nagents = ["*"]\n\ndissallow = ["/a"]', 4, "Did you mean 'disallow'?"),
        ('[[group]]\nagents = ["*"]\ncrawl = false', 3, "Move it above"),
        ('[[group]]\ndisallow = ["/a"]', 1, "no agents"),
        ('scheme = "https"\ntimezone = "Mars/Base"', 2, "IANA"),
        ("cache_seconds = true", 1, "must be a number"),
        ('block_ai = ["all"]', 1, "'training'"),
        ("scheme = “https”", 1, "curly quotes"),
        ("User-agent: *\nDisallow: /", 1, "under the name robots.txt"),
        ('sitemaps = ["/map.xml"]', 1, "full URL"),
        ('alias_of = "example.com"', 1, "alias of itself"),
        ("a = " + "[" * 5000, None, "nested too deeply"),
        ("cache_seconds = " + "9" * 5000, None, "too long"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_mistake_is_refused_with_its_line_and_the_live_rules_stay(text, line, words, world):
    world.build("site.toml", GROUPS)
    before = world.get("/robots.txt")
    refusal = world.build("site.toml", text).refusal
    assert (refusal.file, refusal.line) == ("site.toml", line)
    assert words in str(refusal)
    assert world.get("/robots.txt") == before


@given(
    st.sampled_from(["agents", "allow", "disallow", "sitemaps"]),
    st.lists(st.sampled_from(["\n", "\r", "\x85", "\u2028", "\x0b", "#", "Disallow: /", "a", " "])),
)
def test_no_value_adds_a_line(key, parts):
    start = {"agents": "a", "sitemaps": f"{ORIGIN}/"}.get(key, "/a")
    values = {"sitemaps": f"{ORIGIN}/a", "agents": "a", "allow": "/a", "disallow": "/b"}
    values[key] = start + "".join(parts)
    lines = [f"{name} = [{json.dumps(value)}]" for name, value in values.items()]
    world = World()
    if not world.build("site.toml", [lines[0], "[[group]]", *lines[1:]]).refusal:
        text = world.get("/robots.txt").text
        fields = [line.partition(":")[0] for line in text.splitlines() if line]
        assert fields == ["User-agent", "Disallow", "User-agent", "Allow", "Disallow", "Sitemap"]
        assert "#" not in text


@pytest.mark.parametrize(
    ("rules", "code", "line"),
    [
        ("Disallow: /a\nUser-agent: Googlebot\nDisallow: /b", "group_drops_rules", 3),
        ("Disallow: /*.xml", "sitemap_blocked", 2),
        ("Disallow: admin/", "rule_never_matches", 2),
        ("Disallow: https://example.com/a", "rule_never_matches", 2),
        ("Disallow: /a b", "rule_never_matches", 2),
        ("Disallow:\nNoindex: /old", "disallow_to_deindex", 3),
        ("Disallow:\n<html>", "unreadable_line", 3),
    ],
)
def test_warnings_that_teach(rules, code, line, world):
    (warning,) = world.build("robots.txt", f"User-agent: *\n{rules}").warnings
    assert (warning.code, warning.examples[0].line) == (code, line)


def test_a_warning_points_into_site_toml(world):
    report = world.build("site.toml", GROUPS)
    assert counts(report.warnings) == {"group_drops_rules": 1}
    assert report.warnings[0].examples[0].line == 12


def test_an_existing_sitemap_line_is_not_repeated(world):
    text = f"# ours\nUser-agent: *\nDisallow: /a\nsitemap: {ORIGIN}/sitemap.xml\n"
    world.upload("pages.txt", ["/"])
    world.build("robots.txt", text)
    assert world.get("/robots.txt").text == text


def test_rules_come_from_one_file_and_can_move_to_the_other(world):
    world.build("robots.txt", "User-agent: *\nDisallow: /old")
    assert "only one can give the rules" in world.build("site.toml", GROUPS).refusal.cause
    world.delete("robots.txt")
    world.sync()
    assert "/old" not in world.get("/robots.txt").text
    world.delete("site.toml")
    world.build("robots.txt", "User-agent: *\nDisallow: /new")
    assert world.get("/robots.txt").text == "User-agent: *\nDisallow: /new\n"


@pytest.mark.parametrize(("name", "text"), [("site.toml", "crawl = false"), ("robots.txt", "# a")])
def test_emptying_a_file_is_allowed_but_not_silent(name, text, world):
    world.build(name, text)
    assert counts(world.build(name, "\n").warnings) == {"settings_emptied": 1}
    assert world.get("/robots.txt").text == "User-agent: *\nDisallow:\n"


@pytest.mark.parametrize(
    ("host", "files", "words"),
    [
        ("_.a.example", {"robots.txt": "User-agent: *\nDisallow: /x"}, "until crawl = true"),
        (
            "a.example",
            {"site.toml": 'alias_of = "example.com"\nblock_ai = "user"'},
            "has the rules of",
        ),
        ("a.example", {"site.toml": 'alias_of = "typo.example"'}, "answers 503 until"),
    ],
)
def test_settings_that_will_not_be_served_say_so(host, files, words, world):
    world.build("pages.txt", ["/a"])
    (warning,) = world.publish(files, host).reports[0].warnings
    assert (warning.code, words in warning.examples[0].detail) == ("not_served", True)


@pytest.mark.parametrize(
    "name", ["site.toml.txt", "robots (1).txt", "robots.txt.txt", "~$pages.csv"]
)
def test_misnamed_settings_are_no_manifest(name, world):
    world.upload(name, "crawl = false")
    world.sync()
    assert (world.get("/robots.txt").status, len(world.status().strays)) == (404, 1)
