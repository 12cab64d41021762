import pytest

from tests.support.world import HOST, ORIGIN, World
from waypost.diagnose.explain import Listing, RuleMatch, explain
from waypost.errors import Refused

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


SITE = """\
# "/admin/" is closed twice. Don't cite this line.
exclude = ["/admin/", "/"]
block_ai = [
    "search",
    "training",
]

[[group]]
agents = ["*"]
disallow = ["/admin/", '/caf\u00e9', "/a\\u0062c", "/%c3%a4"]

[[group]]
agents = ["Googlebot"]
allow = "/open"
disallow = [
    "/x#y",  # "/admin/"
    "/admin/",
    "/open",
]

[[group]]
"\\u0061gents" = '''bingbot'''
inherit = true
disallow = ["/own"]

[[group]]
agents = ["MJ12bot"]
disallow = ["/mj"]
"""


@pytest.mark.parametrize(
    ("agent", "path", "lines"),
    [
        ("Googlebot", "/admin/a", [17]),
        ("Googlebot", "/open", [14, 18]),
        ("other", "/admin/a", [10]),
        ("other", "/café", [10]),
        ("other", "/abc", [10]),
        ("other", "/ä", [10]),
        ("bingbot", "/admin/a", [10]),
        ("bingbot", "/own", [24]),
        ("GPTBot", "/a", [5]),
        ("PerplexityBot", "/a", [4]),
    ],
)
def test_a_rule_is_cited_in_the_group_that_decides(agent, path, lines):
    world = World()
    world.build("site.toml", SITE)
    found = explain(world.store, HOST + path, agent)
    assert [(e.file, e.line) for e in (found.winner, *found.beaten)] == [
        ("site.toml", line) for line in lines
    ]
    assert found.winner.setting == ("block_ai" if lines[0] < 6 else None)


@pytest.mark.parametrize(
    ("site", "agent", "place"),
    [
        ("", "Googlebot", ("_defaults.toml", 4)),
        ("", "GPTBot", ("_defaults.toml", 1)),
        ('\nblock_ai = "training"', "GPTBot", ("site.toml", 2)),
        ('inherit_defaults = true\nblock_ai = "user"', "GPTBot", ("_defaults.toml", 1)),
        ('inherit_defaults = true\nblock_ai = "user"', "Claude-User", ("site.toml", 2)),
        (
            'inherit_defaults = true\ngroup = { agents = "googlebot", disallow = "/b" }',
            "Googlebot",
            ("_defaults.toml", 4),
        ),
        (
            'group = [{agents = "Googlebot", inherit = true},\n{agents = "*", disallow = "/a"}]',
            "Googlebot",
            ("site.toml", 2),
        ),
    ],
)
def test_a_rule_is_cited_in_the_file_that_is_in_force(site, agent, place):
    world = World()
    defaults = 'block_ai = "training"\n[[group]]\nagents = "Googlebot"\ndisallow = "/a"'
    world.store.put("sites/_defaults.toml", defaults.encode())
    world.build("site.toml", site)
    winner = explain(world.store, f"{HOST}/a", agent).winner
    assert (winner.file, winner.line) == place


CHROME = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/131.0"


@pytest.mark.parametrize(
    ("given", "token", "group", "note"),
    [
        ("GPT Bot", "GPTBot", "GPTBot", "'GPT Bot' is taken as GPTBot."),
        ("Googlebot Smartphone", "Googlebot", "Googlebot", "taken as Googlebot."),
        ("gptbot", "GPTBot", "GPTBot", ""),
        ("GPT", "GPT", "*", "Did you mean GPTBot?"),
        ("Gogglebot", "Gogglebot", "*", "Did you mean Googlebot"),
        ("MJ12bot", "MJ12bot", "MJ12bot", ""),
        ("AI2Bot", "AI2Bot", "AI2Bot", ""),
        (
            "Mozilla/5.0 (compatible; MJ12bot/v1.4.8; http://mj.example/)",
            "MJ12bot",
            "MJ12bot",
            "as",
        ),
        (f"{CHROME} ChatGPT-User/1.0; +https://ai.example/gptbot", "ChatGPT-User", "*", "taken"),
        (f"{CHROME} NewCrawler/2", "NewCrawler", "*", "taken as NewCrawler"),
        ("AdsBot-Google (+http://ads.example/adsbot.html)", "AdsBot-Google", None, "taken"),
        ("AdsBot-Google", "AdsBot-Google", None, ""),
        (CHROME, "*", "*", "names no crawler"),
    ],
)
def test_the_token_that_stands_for_a_crawler(given, token, group, note):
    world = World()
    world.build("site.toml", SITE)
    found = explain(world.store, f"{HOST}/admin/", given)
    assert found.agent == token
    assert group in found.group if group else (found.group, found.allowed) == ([], True)
    assert note in found.agent_note if note else not found.agent_note


def test_a_row_left_out_for_its_scheme_is_found_under_the_right_one(world):
    (row,) = explain(world.store, f"{ORIGIN}/plain").left_out
    assert (row.code, row.detail) == ("other_host", f"'http://{HOST}/plain'")


def test_a_path_without_its_slash_is_not_blamed_on_the_store(world):
    with pytest.raises(Refused, match=r"admin: It is taken for a host.* Start with the host"):
        explain(world.store, "admin/users")


def test_a_removed_host_names_the_release_that_removed_it(world):
    world.client.remove(HOST)
    with pytest.raises(Refused, match="removed in release 2"):
        world.client.explain(f"{HOST}/a")
