"""The preview, in headless Chromium."""

import pytest
from playwright.sync_api import sync_playwright

from tests.support.judges import program
from tests.support.servers import Servers
from tests.support.world import HOST, World, numbered
from waypost.stores.directory import DirectoryStore

HTML = "<img src=x onerror=alert(1)><b id=injected>"
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("preview")
    world = World(DirectoryStore(folder))
    video = {"thumbnail_loc": "/t.jpg", "title": HTML, "description": "d", "content_loc": "/v.mp4"}
    world.upload("robots.txt", f"User-agent: *\nDisallow: /private\n{HTML}")
    world.upload(
        "rich.jsonl", [{"loc": f"/{HTML}", "videos": [video]}, {"loc": HTML}, {"loc": "/private/a"}]
    )
    world.upload("pages.txt", numbered(25_000))
    world.upload(f"{HTML}.txt", [])
    with Servers(folder) as servers:
        yield servers.serve(folder)


@pytest.fixture
def page(browser, server):
    page = browser.new_page(viewport={"width": 360, "height": 700})
    base, asked = f"http://127.0.0.1:{server.port}/", []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(base)
    yield page
    page.close()
    assert all(url.startswith(base) for url in asked)


def follow(page, name):
    with page.expect_navigation():
        page.get_by_role("link", name=name, exact=True).first.click()


def assert_sound(page):
    assert page.locator("img, #injected, script").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_host_shows_its_rules_pages_omissions_releases_and_refusals(page):
    assert "Upload refused" in page.inner_text("main")
    assert_sound(page)
    follow(page, HOST)
    assert HTML in page.inner_text("#robots pre")
    assert "crawlers skip a line" in page.inner_text("#robots")
    assert f"{HTML}.txt: It yields no URL" in page.inner_text("#refusals")
    assert page.locator("meter").first.evaluate("meter => meter.value / meter.max") == 0.5
    assert "pages: 25,000 added" in page.inner_text("#releases")
    assert_sound(page)
    follow(page, "See all left out of rich")
    assert f"rich.jsonl:2 invalid row '{HTML}'" in " ".join(page.inner_text("tbody").split())
    assert_sound(page)


def test_urls_are_paged_and_html_in_them_stays_text(page):
    follow(page, HOST)
    follow(page, "sitemap-pages-1")
    follow(page, "Next")
    assert page.locator("tbody th").all_inner_texts() == numbered(100, start=100)
    follow(page, HOST)
    follow(page, "sitemap-rich-1")
    assert page.inner_text("tbody th") == f"/{HTML}"
    assert f"video: {HTML}" in page.inner_text("tbody")
    assert_sound(page)
    follow(page, f"/{HTML}")
    assert "sitemap-rich-1.xml.gz" in page.inner_text("#verdict")


def test_a_url_can_be_tested_by_keyboard_alone(page):
    def tab_to(selector):
        for _ in range(15):
            page.keyboard.press("Tab")
            if page.locator(f"{selector}:focus").count():
                return
        pytest.fail(f"Tab does not reach {selector}")

    tab_to("tbody a")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    tab_to("[name=url]")
    page.keyboard.type(f'/private/">{HTML}')
    page.keyboard.press("Tab")
    page.keyboard.type("bingbot")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    assert "Blocked for bingbot" in page.inner_text("#verdict")
    assert page.input_value("[name=url]") == f'/private/">{HTML}'
    assert_sound(page)


@pytest.mark.parametrize(
    ("query", "status"),
    [
        ("host=../x", 404),
        ("host=unknown.example", 404),
        (f"host={HOST}&page=nope", 404),
        (f"host={HOST}&left_out=nope", 404),
        (f"host={HOST}&page=sitemap-pages-1&from=-1", 200),
        (f"host={HOST}&url=%00&agent=%ff", 200),
    ],
)
def test_odd_queries_get_a_page(query, status, server):
    reply = server.get(f"/?{query}", "localhost")
    assert (reply.status, reply.text.startswith("<!doctype html>")) == (status, True)
