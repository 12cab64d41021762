"""A page as a release records it, and the rules for its number and date."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace


@dataclass(frozen=True, slots=True)
class Page:
    number: int  # 0 until a new page is numbered
    start: str  # its range runs from here to the next page's start, and the first's from /
    last: str
    key: str
    digest: str
    urls: int
    xml_bytes: int
    gzip_bytes: int
    changed_at: int = 0


@dataclass(frozen=True, slots=True)
class HighWaterMark:
    """The highest number and date that a section has ever used."""

    number: int = 0
    changed_at: int = 0


def page_name(section: str, number: int) -> str:
    return f"sitemap-{section}-{number}"


def changed_at(now: int, previous: int) -> int:
    """Date a change later than any copy that a crawler may hold."""
    # A slow clock, or two changes in one second, would otherwise earn a wrong 304.
    return max(now, previous + 1)


def settle_pages(
    pages: Sequence[Page], served: Mapping[int, Page], counter: HighWaterMark, now: int
) -> tuple[tuple[Page, ...], HighWaterMark]:
    """Number new pages and date changed ones. `served` is what each number answers now."""
    date = changed_at(now, counter.changed_at)
    settled = []
    for page in pages:
        number = page.number or counter.number + 1
        before = served.get(number)
        unchanged = before is not None and before.digest == page.digest
        when = before.changed_at if before and unchanged else date
        settled.append(replace(page, number=number, changed_at=when))
        counter = HighWaterMark(max(counter.number, number), max(counter.changed_at, when))
    return tuple(settled), counter


def keep_names(pages: Sequence[Page], old: Sequence[Page]) -> list[Page]:
    """Give an old page's number to its unchanged XML, wherever a cut has put that."""
    numbers = {page.digest: page.number for page in old}
    taken = {numbers[page.digest] for page in pages if page.digest in numbers}
    return [
        replace(page, number=numbers.get(page.digest, 0 if page.number in taken else page.number))
        for page in pages
    ]
