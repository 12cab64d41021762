"""Keep one entry for each URL, with the images of all its rows.

An export of joined tables, such as a shop's, has a row for each image, and often says only in
the first that the product is a draft. Rows may come in any order, so that verdict travels
through the sort as a record of its own. Both marks below stand in the place of a date.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import compress
from operator import eq

from waypost.entries import Entry, EntryBlock
from waypost.errors import locate, quoted
from waypost.limits import MAX_EXTENSION_BYTES, MAX_IMAGES_PER_URL
from waypost.sections.row_report import RowReport
from waypost.sitemaps.extensions import image_elements, split_images

# Followed by the code for which a row was left out. It sorts before the URL's other records.
VERDICT = "\x01"
# A row that says nothing of whether its page is public.
UNSTATED = "\x02"


def unique(blocks: Iterable[list[str]], row_report: RowReport) -> Iterator[EntryBlock]:
    held: list[str] = []
    for block in blocks:
        records = held + block
        entries = EntryBlock.from_records(records)
        # The last URL may come again in the next block.
        last = bisect_left(entries.paths, entries.paths[-1])
        kept: list[str] = []
        done = 0
        for first, end in _runs(entries.paths, last):
            kept += records[done:first] + _settle(records[first:end], row_report)
            done = end
        held = _settle(records[last:], row_report)
        if done:
            entries = EntryBlock.from_records(kept + records[done:last])
        else:
            entries.drop(range(last, len(records)))
        if _unmarked(entries):
            yield entries
    if entries := _unmarked(EntryBlock.from_records(held)):
        yield entries


def _runs(paths: list[str], stop: int) -> Iterator[tuple[int, int]]:
    """The start and end of each stretch of equal paths before `stop`."""
    first = end = 0
    for index in compress(range(1, stop), map(eq, paths, paths[1:])):
        if index != end:
            if end:
                yield first, end
            first = index - 1
        end = index + 1
    if end:
        yield first, end


def _settle(records: list[str], row_report: RowReport) -> list[str]:
    """Of one URL's records: a verdict if there is one, then the entry if there is one."""
    rows = list(map(Entry.from_record, records))
    verdicts = [row for row in rows if row.lastmod.startswith(VERDICT)]
    rows = rows[len(verdicts) :]
    if verdicts:
        path, code = verdicts[0].path, verdicts[0].lastmod.removeprefix(VERDICT)
        detail = f"{quoted(path)} is left out at {locate(*row_report.locate(verdicts[0].place))}"
        for row in rows:
            if row.lastmod == UNSTATED:
                row_report.leave_out(path, code, row.place, detail)
        rows = [row for row in rows if row.lastmod != UNSTATED]
    return [row.record for row in (verdicts[:1] + ([_best(rows, row_report)] if rows else []))]


def _best(rows: list[Entry], row_report: RowReport) -> Entry:
    """The newest row wins. The place decides only between equals, so order changes no XML."""
    shown = quoted(rows[0].path)
    images: set[str] = set()
    best, best_merit = None, ("", "", "", "", "")
    for row in rows:
        before, own_images, after = split_images(row.extensions)
        images.update([own_images] if own_images else ())
        merit = (row.lastmod.strip(UNSTATED), before, after, row.news, row.hash)
        loser: Entry | None = row
        if best is None or merit > best_merit or (merit == best_merit and _is_before(row, best)):
            loser, best, best_merit = best, row, merit
        if loser:
            detail = f"{shown} is also at {locate(*row_report.locate(best.place))}"
            more = ", and their images are united" if images else ""
            row_report.leave_out(row.path, "duplicate", loser.place, detail + more)
    best, (_, before, after, _, _) = best or rows[0], best_merit
    if len(images) > 1:
        images = {_united(images, best, len(f"{before}{after}".encode()), row_report)}
    return best._replace(extensions=f"{before}{''.join(images)}{after}")


def _is_before(row: Entry, other: Entry) -> bool:
    ours, theirs = ([int(n) for n in each.place.split(":") if n] for each in (row, other))
    return ours < theirs


def _united(images: set[str], best: Entry, other_bytes: int, row_report: RowReport) -> str:
    elements = sorted(set(image_elements("".join(images))))
    kept = elements[:MAX_IMAGES_PER_URL]
    size = other_bytes + sum(map(len, kept))
    while size > MAX_EXTENSION_BYTES and kept:
        size -= len(kept.pop())
    if len(kept) < len(elements):
        row_report.warn("too_many_images", best.place, quoted(best.path), len(elements) - len(kept))
    return "".join(kept)


def _unmarked(entries: EntryBlock) -> EntryBlock:
    marks = "".join(entries.lastmods)
    if VERDICT in marks:
        entries.drop([at for at, each in enumerate(entries.lastmods) if each.startswith(VERDICT)])
    if UNSTATED in marks:
        entries.lastmods = [each.strip(UNSTATED) for each in entries.lastmods]
    return entries
