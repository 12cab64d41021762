"""The XML of pages and indexes. Each URL is exactly one line, so pages can be read back."""

from collections.abc import Iterable

from waypost.entries import Entries, Entry

_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'
NAMESPACE = "http://www.sitemaps.org/schemas/sitemap/0.9"

PAGE_HEAD = (
    f'{_DECLARATION}<urlset xmlns="{NAMESPACE}"'
    ' xmlns:xhtml="http://www.w3.org/1999/xhtml"'
    ' xmlns:image="http://www.google.com/schemas/sitemap-image/1.1"'
    ' xmlns:video="http://www.google.com/schemas/sitemap-video/1.1">\n'
).encode()
NEWS_HEAD = (
    f'{_DECLARATION}<urlset xmlns="{NAMESPACE}"'
    ' xmlns:news="http://www.google.com/schemas/sitemap-news/0.9">\n'
).encode()
PAGE_TAIL = b"</urlset>\n"
_URL_START = "<url><loc>"


def escape_url(url: str) -> str:
    """A normalised URL can hold no other character that XML minds."""
    return url.replace("&", "&amp;").replace("'", "&apos;")


def escape(text: str) -> str:
    return escape_url(text).replace("<", "&lt;").replace(">", "&gt;").replace('"', "&quot;")


def url_lines(entries: Entries, origin: str) -> list[str]:
    if not entries:
        return []
    start = _URL_START + origin
    paths = escape_url("\n".join(entries.paths)).split("\n")
    return [
        f"{start}{path}</loc><lastmod>{lastmod}</lastmod>{more}</url>\n"
        if lastmod
        else f"{start}{path}</loc>{more}</url>\n"
        for path, lastmod, more in zip(paths, entries.lastmods, entries.extensions, strict=True)
    ]


def page_lines(xml: bytes) -> list[str]:
    """The URL lines of a page that Waypost wrote, without their line ends."""
    return xml.decode().split("\n")[2:-2]


def path_of(line: str) -> str:
    path = line[line.index("/", len(_URL_START + "https://")) : line.index("</loc>")]
    return path.replace("&apos;", "'").replace("&amp;", "&")


def entry_of(line: str) -> Entry:
    rest = line.partition("</loc>")[2].removesuffix("</url>")
    if not rest.startswith("<lastmod>"):
        return Entry(path_of(line), "", rest)
    lastmod, _, rest = rest.removeprefix("<lastmod>").partition("</lastmod>")
    return Entry(path_of(line), lastmod, rest)


def render_index(pages: Iterable[tuple[str, str]]) -> bytes:
    """`pages` gives each page's URL and date."""
    lines = "".join(
        f"<sitemap><loc>{escape(url)}</loc><lastmod>{lastmod}</lastmod></sitemap>\n"
        for url, lastmod in pages
    )
    return f'{_DECLARATION}<sitemapindex xmlns="{NAMESPACE}">\n{lines}</sitemapindex>\n'.encode()
