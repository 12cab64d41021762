"""Cut a section's sorted URLs into pages, keeping the ranges of the last release.

Cutting at fixed offsets would shift every later page when one URL arrives, and a crawler
would have to fetch them all again. With kept ranges a new URL changes one page.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from typing import Protocol

from isal import isal_zlib

from waypost.digests import digest
from waypost.gzip_format import GZIP_WBITS
from waypost.limits import PageLimits
from waypost.sitemaps.format import PAGE_HEAD, PAGE_TAIL
from waypost.sitemaps.pages import Page

# The gap between these keeps a page from splitting and merging by turns.
_FILL_AFTER_CUT = 0.8
_FILL_TO_MERGE = 0.4


class UrlLines(Protocol):
    """A section's URL lines, sorted by path."""

    def __len__(self) -> int: ...
    def path(self, index: int) -> str: ...
    def before(self, path: str) -> int: ...
    def up_to(self, path: str) -> int: ...
    def size(self, first: int, end: int) -> int: ...
    def chunks(self, first: int, end: int) -> Iterator[bytes]: ...


@dataclass(frozen=True, slots=True)
class Span:
    first: int
    end: int
    start: str
    number: int = 0
    fill: float = 1.0
    # The page that held this range, until the range is cut.
    old: Page | None = None


@dataclass(frozen=True, slots=True)
class Draft:
    span: Span
    page: Page
    body: bytes | None  # None when the stored object serves again


Mapper = Callable[[Callable[[Span], Draft], Iterable[Span]], Iterable[Draft]]


class Paginator:
    def __init__(
        self, lines: UrlLines, old: Sequence[Page], limits: PageLimits, kept: Sequence[Page] = ()
    ) -> None:
        """An old page with an empty key keeps its range but is compressed anew.

        `lines` holds nothing in the ranges of the pages that are `kept`, and no draft crosses one.
        """
        self._barriers = [page.start for page in kept]
        self._lines = lines
        self._old = old
        self._limits = limits
        self._stored = {page.digest: page for page in old if page.key}

    def drafts(self, mapper: Mapper = map) -> Iterator[Draft]:
        """Pages in order. `mapper` may compress several at once."""
        spans = (part for span in self._kept_ranges() for part in self._fit_xml(span))
        return self._merge(chain.from_iterable(map(self._fit_gzip, mapper(self._pack, spans))))

    def _kept_ranges(self) -> list[Span]:
        total = len(self._lines)
        if not self._old:
            return [Span(0, total, "")] if total else []
        cuts = [self._lines.before(page.start) for page in self._old]
        return [
            Span(first, end, page.start, page.number, old=page)
            for page, (first, end) in zip(self._old, pairwise([0, *cuts[1:], total]), strict=True)
            if first < end
        ]

    def _xml_bytes(self, span: Span) -> int:
        return len(PAGE_HEAD) + self._lines.size(span.first, span.end) + len(PAGE_TAIL)

    def _load(self, span: Span, gzip_bytes: int = 0) -> float:
        """How full a page is against its nearest limit."""
        return max(
            (span.end - span.first) / self._limits.urls,
            self._xml_bytes(span) / self._limits.xml_bytes,
            gzip_bytes / self._limits.gzip_bytes,
        )

    def _fit_xml(self, span: Span, gzip_bytes: int = 0) -> Iterator[Span]:
        load = self._load(span, gzip_bytes)
        if load <= span.fill or span.end - span.first == 1:
            yield span
        else:
            for part in self._cut_off_additions(span) or self._cut_evenly(span, load):
                yield from self._fit_xml(part)

    def _fit_gzip(self, draft: Draft) -> Iterator[Draft]:
        for span in self._fit_xml(draft.span, draft.page.gzip_bytes):
            if span is draft.span:
                yield draft
            else:
                yield from self._fit_gzip(self._pack(span))

    def _cut_off_additions(self, span: Span) -> list[Span]:
        """Sites that only append (dated paths, rising ids) leave their full pages untouched."""
        if span.old is None:
            return []
        cut = self._lines.up_to(span.old.last)
        if not span.first < cut < span.end or cut - span.first > span.old.urls:
            return []
        return [replace(span, end=cut, old=None), Span(cut, span.end, self._lines.path(cut))]

    def _cut_evenly(self, span: Span, load: float) -> list[Span]:
        count = span.end - span.first
        # Rounding first keeps float error from making 26 pages of a million URLs.
        parts = min(count, max(2, math.ceil(round(load / _FILL_AFTER_CUT, 9))))
        cuts = [span.first + count * part // parts for part in range(parts + 1)]
        return [
            Span(first, end, span.start, span.number, _FILL_AFTER_CUT)
            if first == span.first
            else Span(first, end, self._lines.path(first), 0, _FILL_AFTER_CUT)
            for first, end in pairwise(cuts)
        ]

    def _merge(self, drafts: Iterator[Draft]) -> Iterator[Draft]:
        held = next(drafts, None)
        if held is None:
            return
        for draft in drafts:
            number = held.span.number or draft.span.number
            both = Span(held.span.first, draft.span.end, held.span.start, number)
            load = self._load(both, held.page.gzip_bytes + draft.page.gzip_bytes)
            gaps = {bisect_left(self._barriers, each.page.start) for each in (held, draft)}
            if load <= _FILL_TO_MERGE and len(gaps) == 1:
                held = self._pack(both)
            else:
                yield held
                held = draft
        yield held

    def _pack(self, span: Span) -> Draft:
        def xml() -> Iterable[bytes]:
            return chain([PAGE_HEAD], self._lines.chunks(span.first, span.end), [PAGE_TAIL])

        page_digest, first_path = digest(xml()), self._lines.path(span.first)
        stored = self._stored.get(page_digest)
        body = None if stored else gzipped(xml())
        page = Page(
            number=span.number,
            start=min(span.start or first_path, first_path),
            last=self._lines.path(span.end - 1),
            key=stored.key if stored else "",
            digest=page_digest,
            urls=span.end - span.first,
            xml_bytes=self._xml_bytes(span),
            gzip_bytes=stored.gzip_bytes if stored else len(body or b""),
        )
        return Draft(span, page, body)


def gzipped(chunks: Iterable[bytes]) -> bytes:
    compressor = isal_zlib.compressobj(2, wbits=GZIP_WBITS)
    return b"".join([*map(compressor.compress, chunks), compressor.flush()])
