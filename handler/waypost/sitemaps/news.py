"""The news sitemap, which depends on the time of the request."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import NamedTuple

from waypost.limits import MAX_BODY_BYTES, MAX_NEWS_URLS, NEWS_WINDOW_SECONDS
from waypost.sitemaps.documents import NEWS_HEAD, PAGE_TAIL, escape_url


class Story(NamedTuple):
    published: int
    url: str
    xml: str


def story_of(url: str, news: str) -> Story:
    """`news` is the field of an entry."""
    date, _, xml = news.partition(" ")
    return Story(int(datetime.fromisoformat(date).replace(tzinfo=UTC).timestamp()), url, xml)


def newest(stories: Iterable[Story]) -> list[Story]:
    by_url = {story.url: story for story in sorted(stories)}
    return sorted(by_url.values(), reverse=True)[:MAX_NEWS_URLS]


def render_news(stories: Iterable[Story], now: int) -> tuple[bytes, int]:
    """The XML, and the last time that a story aged out of it."""
    ranked = newest(stories)
    lines = []
    room = MAX_BODY_BYTES - len(NEWS_HEAD) - len(PAGE_TAIL)
    aged_out = 0
    for story in ranked:
        if story.published + NEWS_WINDOW_SECONDS < now:
            aged_out = story.published + NEWS_WINDOW_SECONDS + 1
            break
        line = _line(story.url, story.xml)
        room -= len(line)
        if room < 0:
            break
        lines.append(line)
    # An empty urlset is invalid, and a 404 would show as an error in Search Console.
    return b"".join([NEWS_HEAD, *(lines or [_line(ranked[0].url, "")]), PAGE_TAIL]), aged_out


def _line(url: str, xml: str) -> bytes:
    return f"<url><loc>{escape_url(url)}</loc>{xml}</url>\n".encode()
