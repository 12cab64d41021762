"""A URL's hreflang alternates and images."""

from collections.abc import Iterator

from waypost.errors import quoted
from waypost.limits import MAX_IMAGES_PER_URL
from waypost.sitemaps.documents import escape_url
from waypost.sitemaps.fields import RowContext, as_list, is_null
from waypost.sitemaps.languages import hreflang
from waypost.urls import BadUrl, linked_url


def render_alternates(value: object, row: RowContext) -> str:
    links: dict[str, str] = {}
    for given, href in _pairs(value):
        code = hreflang(given) if isinstance(given, str) and len(given) < 40 else None
        if code is None:
            row.warn("bad_field", f"hreflang {quoted(given)} is not like de, en-GB or x-default")
            continue
        try:
            url = linked_url(href, row.origin)
        except BadUrl as error:
            row.warn("bad_field", f"alternate {code}: {error}")
            continue
        if links.setdefault(code, url) != url:
            row.warn("bad_field", f"a second alternate for {code}: {quoted(url)}")
    # Its language is not ours to guess, so the missing link cannot be added.
    if links and row.url not in links.values():
        row.warn("hreflang_without_self", quoted(row.url))
    elements = [
        f'<xhtml:link rel="alternate" hreflang="{code}" href="{url}"/>'
        for code, url in sorted(links.items())
    ]
    return escape_url("".join(elements))


def _pairs(value: object) -> Iterator[tuple[object, object]]:
    for item in as_list(value):
        if not isinstance(item, dict):
            yield item, None
        elif "href" in item or "url" in item:
            yield item.get("hreflang") or item.get("lang"), item.get("href") or item.get("url")
        elif isinstance(item.get("languages"), dict):  # Next.js
            yield from item["languages"].items()
        else:
            yield from ((code, href) for code, href in item.items() if not is_null(href))


def render_images(value: object, row: RowContext) -> str:
    urls: dict[str, None] = {}
    for item in as_list(value):
        given = item.get("loc") or item.get("url") if isinstance(item, dict) else item
        try:
            urls[linked_url(given, row.origin)] = None
        except BadUrl as error:
            row.warn("bad_field", f"image: {error}")
    if len(urls) > MAX_IMAGES_PER_URL:
        row.warn("bad_field", f"images after the first {MAX_IMAGES_PER_URL:,} of {len(urls):,}")
    return "".join(
        f"<image:image><image:loc>{escape_url(url)}</image:loc></image:image>"
        for url in list(urls)[:MAX_IMAGES_PER_URL]
    )
