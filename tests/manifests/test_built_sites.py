"""Real generators' output, judged by their own sitemaps and by another HTML parser."""

import re
import tarfile

import pytest
from lxml import html

from tests.support.folders import dates, publish_folder
from tests.support.judges import ROOT, assert_valid, data, locs
from waypost.dates import w3c


def own_sitemap(folder):
    urls = (url for file in folder.rglob("sitemap.xml") for url in locs(file.read_bytes()))
    return {re.sub("^https://[^/]*", "", url) for url in urls if not url.endswith(".xml")}


def dated_now(world, *host):
    return {path for path, date in dates(world, *host).items() if date == w3c(world.now)}


@pytest.mark.parametrize(
    ("generator", "options", "noindex", "edited"),
    [
        ("mkdocs", {"prefix": "/docs"}, [], "/docs/breads/rye/"),
        ("sphinx", {}, ["/search.html"], "/rye.html"),
        ("hugo", {}, ["/thanks/"], "/rye/"),
        ("vitepress", {"clean_urls": True}, [], "/breads/rye"),
    ],
)
def test_generators(generator, options, noindex, edited, world):
    """The one difference from their sitemaps: they also list pages that say noindex."""
    builds = ROOT / "tests/fixtures/sites" / generator
    report = publish_folder(world, builds / "first", **options)
    assert sorted([*world.paths(), *noindex]) == sorted(own_sitemap(builds / "first"))
    assert sum(each.count for each in report.left_out if each.code == "noindex") == len(noindex)
    assert report.warnings == ()
    assert_valid(world.pages()[0])
    before = world.xml()
    publish_folder(world, builds / "restyled", **options)
    assert world.xml() == before
    assert publish_folder(world, builds / "edited", **options).changed == 1
    assert dated_now(world) == {edited}


def main_text(file):
    root = html.fromstring(file.read_text())
    main = (root.xpath("//main") or root.xpath("//body"))[0]
    for each in main.xpath(".//nav | .//footer | .//aside | .//form | .//script | .//style"):
        each.drop_tree()
    return " ".join(main.text_content().split())


@pytest.mark.parametrize(
    ("site", "host", "prefix", "only_ours", "expected"),
    [
        # Hugo's sitemap leaves out the search page, which says nothing against being indexed.
        ("hugo", "parquet.apache.org", "", {"/search/"}, (212, 28, 0)),
        ("docusaurus", "fahimfba.github.io", "/vallocation", set(), (72, 3, 0)),
    ],
)
def test_real_deploys(site, host, prefix, only_ours, expected, world, tmp_path):
    with tarfile.open(data(f"built-sites/{site}.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    before, compared, changed, others = {}, 0, 0, 0
    for folder in sorted((tmp_path / site).iterdir()):
        publish_folder(world, folder, host, prefix=prefix)
        paths = set(world.paths(host))
        assert paths == own_sitemap(folder) | only_ours
        texts = {
            path: main_text(folder / path.removeprefix(prefix).strip("/") / "index.html")
            for path in paths
        }
        kept = paths & before.keys()
        edited = {path for path in kept if texts[path] != before[path]}
        dated = dated_now(world, host) & kept
        assert edited <= dated
        compared, changed = compared + len(kept), changed + len(edited)
        before, others = texts, others + len(dated - edited)
    assert (compared, changed, others) == expected
