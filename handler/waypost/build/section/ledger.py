"""What a section knows beyond its pages: hashes, news, and the URLs that robots.txt blocks.

Pages and ledger together give back every entry, so new rules can be applied to a section
whose manifest has since been refused, rolled back or deleted.
"""

import heapq
from collections.abc import Collection, Iterable, Iterator
from itertools import groupby, islice
from operator import attrgetter

from isal import isal_zlib

from waypost.build.section.spools import stored_lines
from waypost.entries import Entries, Entry
from waypost.gzip_format import GZIP_WBITS
from waypost.sitemaps.documents import entry_of, page_lines
from waypost.sitemaps.pages import Page
from waypost.state.model import Section
from waypost.stores.base import Store


def ledger_lines(entries: Entries, blocked: Collection[int]) -> list[str]:
    """`blocked` is in rising order."""
    if not any(entries.hashes) and not any(entries.news):
        return [entries[index].record for index in blocked]
    return [
        "\t".join(row if index in blocked else (row[0], row[1], "", *row[3:]))
        for index, row in enumerate(zip(*entries.columns, strict=True))
        if row[3] or row[4] or index in blocked
    ]


def date_by_hash(
    blocks: Iterable[Entries], ledger: Iterator[str], uploaded: str
) -> Iterator[Entries]:
    """Date an undated URL by the upload in which its hash first appeared."""
    old = next(ledger, None)
    for entries in blocks:
        for index, (path, hash_) in enumerate(zip(entries.paths, entries.hashes, strict=True)):
            if hash_ and not entries.lastmods[index]:
                start = path + "\t"
                while old is not None and old < start:
                    old = next(ledger, None)
                before = Entry.from_record(old) if old and old.startswith(start) else None
                is_known = before is not None and before.hash in (hash_, "")
                entries.lastmods[index] = before.lastmod if before and is_known else uploaded
        yield entries


def read_page(store: Store, page: Page) -> list[str]:
    """The lines of a stored page. Conflict if it is gone."""
    with store.open(page.key) as stream:
        return page_lines(isal_zlib.decompress(stream.read(), wbits=GZIP_WBITS))


def stored_entries(store: Store, section: Section) -> Iterator[Entries]:
    listed = (entry_of(line) for page in section.pages for line in read_page(store, page))
    noted = map(Entry.from_record, stored_lines(store, section.ledger))
    path = attrgetter("path")
    records = (
        "\t".join(map(max, zip(*halves, strict=True)))
        for _, halves in groupby(heapq.merge(listed, noted, key=path), path)
    )
    while block := list(islice(records, 500)):
        yield Entries.from_records(block)
