"""CSV, TSV and their kin."""

import csv
from collections.abc import Iterable, Iterator
from itertools import chain

from waypost.errors import Refused
from waypost.limits import MAX_ROW_CHARS
from waypost.manifests.columns import Batch, take_note, to_fields
from waypost.manifests.decoding import Lines, row_too_long
from waypost.manifests.layout import Layout, choose_columns
from waypost.manifests.shares import Share
from waypost.manifests.text import BLANK
from waypost.reports import FileNote

_FORMATS = {",": "CSV", "\t": "TSV", ";": "CSV (semicolons)", "|": "CSV (vertical bars)"}

csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARS))


def read_table(
    blocks: Iterable[Lines], layout: Layout, note: FileNote, share: Share
) -> Iterator[Batch]:
    note.format = _FORMATS.get(layout.separator, "CSV")
    note.has_header = layout.header is not None
    note.title_lines = max(0, layout.header_line - 1)
    chosen = choose_columns(layout, note.name)
    names = layout.names
    for index, name in enumerate(names):
        if layout.header or layout.cells(index):
            take_note(note, name, chosen.get(index))
    (url,) = (index for index, meaning in chosen.items() if meaning.field == "loc")
    for numbers, rows in share.of(_records(blocks, layout.separator, note.name)):
        batch = Batch(numbers)
        if (
            numbers[0] <= layout.header_line
            or set(map(len, rows)) != {layout.width}
            or not all(row[url].startswith(("/", "http")) for row in rows)
        ):
            batch, rows = _tidy(numbers, rows, layout)
        batch.columns = to_fields(
            (names[index], meaning, [row[index] for row in rows])
            for index, meaning in chosen.items()
        )
        yield batch


def _tidy(
    numbers: Iterable[int], rows: list[list[str]], layout: Layout
) -> tuple[Batch, list[list[str]]]:
    """Drop what is no row, pad short rows, and turn away long ones."""
    kept: dict[int, list[str]] = {}
    invalid = []
    for number, row in zip(numbers, rows, strict=True):
        text = "".join(row).strip(BLANK)
        is_comment = text.startswith(("#", "sep=")) and "/" not in "".join(row[1:])
        if number <= layout.header_line or not text or is_comment:
            continue
        # Files joined with cat repeat the header.
        if [cell.strip(BLANK) for cell in row] == layout.names:
            continue
        if "".join(row[layout.width :]).strip():
            cause = f"{len(row)} cells under {layout.width} columns"
            invalid.append((number, f"{cause}: put quotes round a cell with {layout.separator!r}"))
        else:
            kept[number] = row + [""] * (layout.width - len(row))
    return Batch(list(kept), invalid=invalid), list(kept.values())


def _records(
    blocks: Iterable[Lines], separator: str, name: str
) -> Iterator[tuple[list[int], list[list[str]]]]:
    """Rows, with the line on which each starts."""
    blocks = iter(blocks)
    for first, lines in blocks:
        try:
            rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
        except csv.Error:
            rows = []
        if len(rows) == len(lines):
            yield list(range(first, first + len(lines))), rows
        else:
            yield from _slow_records(chain([(first, lines)], blocks), separator, name)


def _slow_records(
    blocks: Iterable[Lines], separator: str, name: str
) -> Iterator[tuple[list[int], list[list[str]]]]:
    """The rest of a file in which a cell spans lines or is quoted wrongly."""
    taken: list[str] = []
    start = size = 0

    def feed() -> Iterator[str]:
        nonlocal start, size
        for first, lines in blocks:
            for number, line in enumerate(lines, first):
                start, size = (start, size + len(line) + 1) if taken else (number, len(line))
                if size > MAX_ROW_CHARS:
                    raise row_too_long(name, start)
                taken.append(line)
                yield line + "\n"

    reader = csv.reader(feed(), delimiter=separator, skipinitialspace=True, strict=True)
    numbers: list[int] = []
    rows: list[list[str]] = []
    held = 0
    while True:
        taken.clear()
        try:
            rows.append(next(reader))
        except StopIteration:
            break
        except csv.Error as error:
            if len(taken) > 1 or "end of data" in str(error):
                # Reading on would swallow the following rows into one cell.
                cause = "A quote opens in this row and is not closed properly."
                remedy = 'Close it, and write a quote inside a cell as "".'
                raise Refused(name, cause, remedy, line=start) from None
            rows.append(next(csv.reader(taken, delimiter=separator, skipinitialspace=True)))
        numbers.append(start)
        held += size + 1
        if held > 1 << 18:
            yield numbers, rows
            numbers, rows, held = [], [], 0
    if rows:
        yield numbers, rows
