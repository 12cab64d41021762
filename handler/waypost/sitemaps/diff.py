"""Compare two sets of pages URL by URL, reading only the pages that differ."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from waypost.sitemaps.format import path_of
from waypost.sitemaps.pages import Page

# A page's lines in order, a block at a time.
PageReader = Callable[[Page], Iterable[list[str]]]


@dataclass(frozen=True, slots=True)
class Change:
    added: int = 0
    changed: int = 0
    removed: int = 0

    def __add__(self, other: "Change") -> "Change":
        return Change(
            self.added + other.added, self.changed + other.changed, self.removed + other.removed
        )


class UrlChange(NamedTuple):
    path: str
    old: str  # its line, or "" where it is not listed
    new: str


def diff_pages(old: Sequence[Page], new: Sequence[Page], read: PageReader) -> Iterator[UrlChange]:
    """A sorted merge over one section's pages. Those with equal digests are never read."""
    same = {page.digest for page in old} & {page.digest for page in new}
    streams = [
        (block for page in pages if page.digest not in same for block in read(page) if block)
        for pages in (old, new)
    ]
    heads: list[list[str]] = [[], []]
    while True:
        heads = [head or next(stream, []) for head, stream in zip(heads, streams, strict=True)]
        if not any(heads):
            return
        bound = min(path_of(head[-1]) for head in heads if head)
        cuts = [bisect_right(head, bound, key=path_of) for head in heads]
        before, after = (set(head[:cut]) for head, cut in zip(heads, cuts, strict=True))
        heads = [head[cut:] for head, cut in zip(heads, cuts, strict=True)]
        gone = {path_of(line): line for line in before - after}
        come = {path_of(line): line for line in after - before}
        for path in sorted(gone.keys() | come.keys()):
            yield UrlChange(path, gone.get(path, ""), come.get(path, ""))


def count_changes(
    old: Sequence[Page],
    new: Sequence[Page],
    read: PageReader,
    watch: Callable[[UrlChange], None] = lambda _: None,
) -> Change:
    """`watch` sees each URL that is changed or removed. A first build reads nothing."""
    changed = removed = 0
    for change in diff_pages(old, new, read) if old else ():
        if change.old:
            watch(change)
            changed += bool(change.new)
            removed += not change.new
    growth = sum(page.urls for page in new) - sum(page.urls for page in old)
    return Change(max(0, growth + removed), changed, removed)
