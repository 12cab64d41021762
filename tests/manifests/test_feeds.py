"""A feed lists its items' pages, and none of the other URLs that it holds."""

import re

import pytest

from tests.support.judges import assert_valid, lastmods
from tests.support.world import ORIGIN, counts

RSS = f"""<rss version="2.0" xmlns:atom="http://www.w3.org/2005/Atom" xmlns:dc="urn:dc"><channel>
<link>{ORIGIN}/blog</link><image><url>/logo.png</url><link>/home</link></image>
<item><atom:link rel="self" href="/a.xml"/><link> <![CDATA[{ORIGIN}/a]]> </link>
  <guid>{ORIGIN}/?p=1</guid><comments>/a/comments</comments><image>x</image>
  <pubDate>Wed, 01 Jan 2025 09:00:00 +0100</pubDate><atom:updated>2025-02-02</atom:updated></item>
<item><guid>{ORIGIN}/b</guid><pubDate>Wed, 01 Jan 2025 09:00:00 +0100</pubDate></item>
</channel></rss>"""
ATOM = f"""<?xml-stylesheet href="feed.xsl"?>
<feed xmlns="http://www.w3.org/2005/Atom" xml:base="{ORIGIN}/feeds/"><link href="/blog"/>
<entry><link rel="replies" href="/c"/><link type="application/pdf" href="/a.pdf"/>
  <link rel="alternate" type="text/html" href="../a"/><source><link href="/s"/></source>
  <published>2025-01-01</published><updated>2025-02-02</updated></entry>
<entry><link href="/b"/><published>2025-01-01T08:00:00Z</published></entry></feed>"""
RDF = f"""<rdf:RDF xmlns:rdf="urn:rdf" xmlns="http://purl.org/rss/1.0/" xmlns:dc="urn:dc">
<channel><link>/blog</link></channel>
<item><link>{ORIGIN}/a</link><dc:date>2025-02-02</dc:date></item>
<item><link>{ORIGIN}/b</link><dc:date>2025-01-01T08:00:00Z</dc:date></item></rdf:RDF>"""


def feed(*items):
    body = "".join(f"<item>{item}</item>\n" for item in items)
    return f'<rss xmlns:g="urn:g" xmlns:wp="urn:wp"><channel>\n{body}</channel></rss>'


@pytest.mark.parametrize(
    "text", [RSS, ATOM, RDF, RSS.replace("</item>", "</item></channel><channel>", 1)], ids=range(4)
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_items_and_their_latest_dates(text, encoding, world):
    report = world.build("feed.xml", text.replace("\n", "\r\n").encode(encoding))
    assert (report.rows, report.warnings) == (2, ())
    expected = {f"{ORIGIN}/a": "2025-02-02", f"{ORIGIN}/b": "2025-01-01T08:00:00Z"}
    assert lastmods(world.pages()[0]) == expected


def test_a_products_variants_are_one_page_with_all_their_images(world):
    item = (
        "<g:link>/p?variant={0}</g:link><g:canonical_link>/p</g:canonical_link>"
        "<g:image_link>/{0}.jpg</g:image_link><g:additional_image_link>/3.jpg"
        "</g:additional_image_link>"
    )
    world.build("feed.xml", feed(item.format(2), item.format(1)))
    assert world.paths() == ["/p"]
    assert re.findall(r"/(\d)\.jpg", world.xml()) == ["1", "2", "3"]
    assert_valid(world.pages()[0])


def test_a_wordpress_export_lists_only_what_is_public(world):
    world.upload("site.toml", 'timezone = "Asia/Tokyo"')
    meta = (
        "<wp:postmeta><wp:meta_key>{}</wp:meta_key><wp:meta_value>{}</wp:meta_value></wp:postmeta>"
    )
    yoast = "_yoast_wpseo_meta-robots-noindex"
    report = world.build(
        "export.xml",
        feed(
            "<link>/a</link><wp:post_modified_gmt>2025-01-01 09:00:00</wp:post_modified_gmt>"
            f"<wp:post_type>recipe</wp:post_type><wp:post_password/>{meta.format(yoast, 2)}",
            "<link>/b</link><wp:post_password>x</wp:post_password>",
            "<link>/c</link><wp:status>future</wp:status>",
            "<link>/d</link><wp:post_type>wp_global_styles</wp:post_type>",
            f"<link>/e</link>{meta.format('_edit_last', 1)}{meta.format(yoast, 1)}",
            '<guid isPermaLink="false">/f</guid>',
        ),
    )
    assert lastmods(world.pages()[0]) == {f"{ORIGIN}/a": "2025-01-01T09:00:00Z"}
    assert counts(report.left_out) == {"status": 2, "not_a_page": 1, "noindex": 1, "invalid": 1}


def test_a_feed_longer_than_any_row_may_be_is_streamed(world):
    items = (f"<link>/{number}</link><title>{'x' * 9000}</title>" for number in range(1000))
    (finding,) = world.build("feed.xml", feed(*items, "<link>oops</link>")).left_out
    assert (len(world.paths()), finding.examples[0].line) == (1000, 1002)
