"""Judge one sitemap as strictly as a crawler would, unlike the forgiving manifest readers."""

import io
import re
import zlib
from collections.abc import Callable, Iterator
from datetime import datetime
from gzip import GzipFile
from typing import NamedTuple

from lxml import etree

from waypost.dates import w3c
from waypost.diagnose.fetching import MAX_FILE_BYTES
from waypost.errors import quoted
from waypost.gzip_format import GZIP_MAGIC
from waypost.limits import MAX_LOC_CHARS, MAX_NEWS_URLS, MAX_SITEMAP_URLS
from waypost.sitemaps.documents import NAMESPACE

Complain = Callable[[str, int | None, str], None]  # code, line, detail

_W3C = re.compile(
    r"[0-9]{4}-[0-9]{2}-[0-9]{2}(T[0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]+)?)?(Z|[+-][0-9]{2}:[0-9]{2}))?"
)
_URL = re.compile(r"(?i)https?://[^/?#\s]+[^\s<>\"\x00-\x1f]*")


class Loc(NamedTuple):
    url: str
    line: int


class Sitemap(NamedTuple):
    is_index: bool
    locs: list[Loc]


def unzip(body: bytes, complain: Complain) -> tuple[bytes, int] | None:
    """The content and how many layers of gzip it was in. None if it cannot be had."""
    layers = 0
    while body.startswith(GZIP_MAGIC) and layers < 3 and len(body) <= MAX_FILE_BYTES:
        try:
            body = GzipFile(fileobj=io.BytesIO(body)).read(MAX_FILE_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            complain("broken_gzip", None, str(error))
            return None
        layers += 1
    if len(body) > MAX_FILE_BYTES:
        complain("limit", None, "over 50 MB uncompressed")
        return None
    if layers > 1:
        complain("double_gzip", None, f"{layers} layers of gzip")
    return body, layers


def inspect(content: bytes, now: float, complain: Complain) -> Sitemap | None:
    if content.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"http"):
        lines = enumerate(content.decode("utf-8-sig", "replace").splitlines(), 1)
        sitemap = Sitemap(False, [Loc(line.strip(), n) for n, line in lines if line.strip()])
    else:
        try:
            found = _parse(content, now, complain)
        except etree.XMLSyntaxError as error:
            complain("invalid_xml", error.lineno, error.msg)
            return None
        if found is None:
            return None
        sitemap = found
    if not sitemap.locs:
        complain("invalid_xml", None, "it lists nothing")
    if len(sitemap.locs) > MAX_SITEMAP_URLS:
        complain("limit", None, f"over {MAX_SITEMAP_URLS:,} entries")
    return sitemap._replace(locs=list(_valid(sitemap.locs, complain)))


def _parse(content: bytes, now: float, complain: Complain) -> Sitemap | None:
    # The stubs do not know "internal", which keeps lxml from reading files or URLs.
    events = etree.iterparse(  # type: ignore[call-overload]
        io.BytesIO(content), ("start", "end"), resolve_entities="internal", remove_comments=True
    )
    _, root = next(events)
    namespace, _, name = str(root.tag).removeprefix("{").rpartition("}")
    if name in ("rss", "feed"):
        # Crawlers take a feed for a sitemap. Its items are not judged here.
        return None
    if name not in ("urlset", "sitemapindex"):
        complain("invalid_xml", root.sourceline, f"the root is {quoted(name)}")
        return None
    if namespace != NAMESPACE:
        complain("invalid_xml", root.sourceline, f"the namespace is {quoted(namespace)}")
    locs, stories = [], 0
    tomorrow = w3c(now + 86400)[:10]
    for event, entry in events:
        if event == "start" or entry.getparent() is not root:
            continue
        line = entry.sourceline or 0
        locs.append(Loc((entry.findtext("{*}loc") or "").strip(), line))
        stories += entry.find("{*}news") is not None
        lastmod = entry.findtext("{*}lastmod")
        if lastmod is not None and (why := _bad_date(lastmod.strip(), tomorrow)):
            complain("invalid_date", line, f"{quoted(lastmod)} {why}")
        del root[: root.index(entry)]
        if len(locs) > MAX_SITEMAP_URLS:
            break
    if stories > MAX_NEWS_URLS:
        complain("limit", None, f"{stories:,} news entries, over {MAX_NEWS_URLS:,}")
    return Sitemap(name == "sitemapindex", locs)


def _bad_date(text: str, tomorrow: str) -> str | None:
    if not _W3C.fullmatch(text):
        return "is not a W3C date, or a time with a zone"
    try:
        datetime.fromisoformat(text)
    except ValueError:
        return "does not exist"
    return "is in the future" if text[:10] > tomorrow else None


def _valid(locs: list[Loc], complain: Complain) -> Iterator[Loc]:
    for loc in locs:
        if len(loc.url) > MAX_LOC_CHARS:
            complain("limit", loc.line, f"a URL of {len(loc.url):,} characters")
        elif _URL.fullmatch(loc.url):
            yield loc
        else:
            complain("invalid_url", loc.line, quoted(loc.url))
