"""CSV, TSV and their kin: find the separator, header and columns, then read the rows."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from operator import itemgetter
from urllib.parse import unquote

from waypost.dates import looks_like_date
from waypost.errors import Refused, quoted
from waypost.limits import MAX_ROW_CHARS
from waypost.manifests.batch import Batch, Columns
from waypost.manifests.columns import ANY_OF, Meaning, all_start_as_urls, is_url_name, meaning_of
from waypost.manifests.contents import holds_images, holds_media_types, mostly, table_meanings
from waypost.manifests.formats.text import BLANK
from waypost.manifests.streams import Lines, Shard, Unended, row_too_long
from waypost.manifests.templates import NO_TEMPLATES, Templates
from waypost.reports import FileNote
from waypost.urls import looks_like_url

_SEPARATORS = ("\t", ";", "|", ",")
_MAX_TITLE_ROWS = 30
# Columns of URLs that are not the pages' own. WordPress's guid is /?p=1.
_NOT_PAGES = re.compile(r"(?i)guid\b|image|img|photo|picture|thumb|avatar|logo|redirect|referr?er")
_TOTAL = re.compile(r"(?:Grand )?(?:Totals?|TOTAL|Totale|Sum|Summe|Gesamt|Итого):?")
_FORMATS = {",": "CSV", "\t": "TSV", ";": "CSV (semicolons)", "|": "CSV (vertical bars)"}

csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARS))


@dataclass(frozen=True, slots=True)
class Layout:
    separator: str
    header: list[str] | None
    header_line: int  # 0 without a header
    width: int
    sample: list[list[str]]  # rows that hold a URL, or any rows if a template makes the URLs

    @property
    def names(self) -> list[str]:
        given = [cell.strip(BLANK) for cell in self.header or []]
        given += [""] * (self.width - len(given))
        return [name or f"column {index}" for index, name in enumerate(given, 1)]

    @property
    def is_named(self) -> bool:
        return any(map(is_url_name, self.header or ()))

    @property
    def date_columns(self) -> list[int]:
        return [index for index in range(self.width) if mostly(self.cells(index), looks_like_date)]

    def cells(self, index: int) -> list[str]:
        return [row[index] for row in self.sample if index < len(row) and row[index].strip()]


def find_layout(lines: Sequence[str], templates: Templates = NO_TEMPLATES) -> Layout:
    """The reading of these lines that looks most like a table. It may have one column."""
    hint = re.fullmatch(r'(?i)"?sep=([^"])"?[,;\t ]*', lines[0]) if lines else None
    layouts = [_layout(lines, each, templates) for each in ([hint[1]] if hint else _SEPARATORS)]
    return max(
        layouts, key=lambda each: (sum(map(templates.is_in_loc, each.names)), *_plausibility(each))
    )


def choose_columns(
    layout: Layout, name: str, templates: Templates = NO_TEMPLATES
) -> dict[int, Meaning]:
    """What each used column means, by its name where it has one and else by its contents."""
    columns = list(map(layout.cells, range(layout.width)))
    named = table_meanings(layout.names, columns) if layout.header else {}
    chosen = {} if templates.loc_columns else {_url_column(layout, named, name): Meaning("loc")}
    for index, meaning in sorted(named.items(), key=lambda each: each[1]):
        rivals = (other for other in chosen.values() if other.field == meaning.field)
        if meaning.member or meaning.field in ANY_OF or all(r.member for r in rivals):
            chosen.setdefault(index, meaning)
    # Under a header a date may be anything: Crawl Timestamp is no lastmod.
    if layout.header is None and len(dates := layout.date_columns) == 1:
        chosen[dates[0]] = Meaning("lastmod")
    return chosen


def _url_column(layout: Layout, named: dict[int, Meaning], name: str) -> int:
    holding = [i for i in range(layout.width) if mostly(layout.cells(i), looks_like_url)]
    is_crawl = any(holds_media_types(layout.cells(index)) for index in range(layout.width))
    # A crawler puts the address first, in any language, and most of them may be images'.
    if is_crawl and 0 in holding and 0 not in named and not _NOT_PAGES.search(layout.names[0]):
        return 0
    by_name = sorted((i for i in named if named[i].field == "loc"), key=named.__getitem__)
    # Only the Latin letters of a name are matched, and the others may say "of the image".
    by_name = [i for i in by_name if layout.names[i].isascii() or not holds_images(layout.cells(i))]
    agreed = [index for index in by_name if index in holding]
    # Columns that differ only in their escapes are one.
    distinct = {
        tuple(map(unquote, layout.cells(i))): i
        for i in reversed(holding)
        if i not in named
        and not _NOT_PAGES.search(layout.names[i])
        and not holds_images(layout.cells(i))
    }
    unnamed = sorted(distinct.values())
    if len(agreed) > 1 and named[agreed[0]] == named[agreed[1]]:
        candidates = agreed[:2]
    elif by_name and not agreed and named[by_name[0]].rank < 2:
        # A column called loc or url is the one, even if its values turn out to be wrong.
        candidates = by_name[:1]
    else:
        canonical = [index for index in holding if named.get(index, ("",))[0] == "canonical"]
        candidates = agreed[:1] or unnamed or by_name[:1] or canonical
    if len(candidates) == 1:
        return candidates[0]
    shown = ", ".join(quoted(layout.names[index]) for index in candidates[:5])
    cause = f"Several columns hold URLs: {shown}." if shown else "No column holds the pages' URLs."
    remedy = (
        "Name the one with the pages loc in a header row. Its values start with / or http. "
        'Or make URLs of a column in site.toml: loc = "/p/{Handle}" under [section.NAME].'
    )
    raise Refused(name, cause, remedy, line=layout.header_line or 1)


def _layout(lines: Sequence[str], separator: str, templates: Templates) -> Layout:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = [(reader.line_num, row) for row in reader if "".join(row).strip(BLANK)]
    if templates.loc_columns and rows:
        return _layout_without_urls(rows, separator, templates)
    has_url = [any(map(looks_like_url, row)) for _, row in rows]
    at = _named_header(rows, has_url)
    start = at + 1 if at is not None else has_url.index(True) if any(has_url) else len(rows)
    sample = [row for (_, row), url in zip(rows[start:], has_url[start:], strict=True) if url]
    width = _usual_width(sample)
    if at is None and 0 < start <= _MAX_TITLE_ROWS and sample:
        above = rows[start - 1][1]
        filled = sum(1 for cell in above if cell.strip())
        is_data = any(map(looks_like_date, above)) or above[0].startswith("#")
        if len(above) == width and filled >= min(2, width) and not is_data:
            at = start - 1
    if at is None:
        return Layout(separator, None, 0, width, sample)
    line, header = rows[at]
    return Layout(separator, header, line, len(header), sample)


def _layout_without_urls(
    rows: Sequence[tuple[int, list[str]]], separator: str, templates: Templates
) -> Layout:
    """The header is the row with the template's columns, or failing that the first full one."""
    cells = [row for _, row in rows]
    width = _usual_width(cells)
    headless = Layout(separator, None, 0, width, cells)
    ranks = [
        (sum(map(templates.is_in_loc, row)), sum(map(bool, row)) * 2 > width)
        for row in cells[:_MAX_TITLE_ROWS]
    ]
    at = ranks.index(max(ranks))
    if not ranks[at][0] and any(map(templates.is_in_loc, headless.names)):
        return headless
    return Layout(separator, cells[at], rows[at][0], len(cells[at]), cells[at + 1 :])


def _usual_width(rows: Sequence[list[str]]) -> int:
    widths = Counter(map(len, rows))
    return max(widths, key=lambda each: (widths[each], -each), default=1)


def _named_header(rows: Sequence[tuple[int, list[str]]], has_url: Sequence[bool]) -> int | None:
    """The last row before the data that names a URL column. A title may do so too."""
    found = None
    for at, (_, row) in enumerate(rows[:_MAX_TITLE_ROWS]):
        if has_url[at]:
            if found is not None:
                break
            continue
        columns = [index for index, cell in enumerate(row) if is_url_name(cell)]
        above = (
            earlier[i] for _, earlier in rows[:at] for i in columns if len(earlier) == len(row)
        )
        if columns and not any(map(looks_like_url, above)):
            found = at
    return found


def _plausibility(layout: Layout) -> tuple[object, ...]:
    known = sum(1 for cell in layout.header or () if meaning_of(cell[:100]))
    # Split wrongly, a header such as "url," or "last;mod" can still look like one name.
    unsplit = any(mark in cell for cell in layout.header or () for mark in _SEPARATORS)
    even = sum(len(row) == layout.width for row in layout.sample)
    is_table = layout.width > 1 and even * 2 > len(layout.sample)
    return (
        known,
        is_table and layout.header is not None,
        is_table and bool(layout.date_columns),
        is_table,
        not unsplit,
        even,
    )


def read_table(
    blocks: Iterable[Lines],
    layout: Layout,
    note: FileNote,
    shard: Shard,
    templates: Templates = NO_TEMPLATES,
) -> Iterator[Batch]:
    note.format = _FORMATS.get(layout.separator, "CSV")
    note.has_header = layout.header is not None
    note.title_lines = max(0, layout.header_line - 1)
    chosen = choose_columns(layout, note.name, templates)
    names = [
        name if layout.header or layout.cells(i) else "" for i, name in enumerate(layout.names)
    ]
    columns = Columns(names, chosen, note, templates)
    has_urls = not templates.loc_columns
    key = next(
        index
        for index, name in enumerate(names)
        if (chosen.get(index) == Meaning("loc") if has_urls else templates.is_in_loc(name))
    )
    is_unended = False

    def watched() -> Iterator[Lines]:
        nonlocal is_unended
        for first, lines in blocks:
            is_unended = isinstance(lines, Unended)
            yield first, lines

    for numbers, rows in shard.of(_records(watched(), layout.separator, note.name)):
        last_line, last_width, invalid = numbers[-1], len(rows[-1]), list[tuple[int, str]]()
        if (
            numbers[0] <= layout.header_line
            or set(map(len, rows)) != {layout.width}
            or not _are_data(_column(rows, key), names[key], has_urls)
        ):
            numbers, rows, invalid = _tidy(numbers, rows, layout, has_urls)
        batch = columns.batch(numbers, partial(_column, rows))
        batch.invalid += invalid
        if not has_urls and rows and _TOTAL.fullmatch(rows[-1][key].strip()):
            detail = f"{quoted(rows[-1][key])} may be a row of totals"
            batch.cautions.append((numbers[-1], "suspect_url", detail))
        if is_unended and last_width < layout.width and last_line in numbers[-1:]:
            detail = f"it has {last_width} of {layout.width} cells, and no line end"
            batch.cautions.append((last_line, "last_row_cut", detail))
        yield batch


def _column(rows: list[list[str]], index: int) -> list[str]:
    return list(map(itemgetter(index), rows))


def _are_data(cells: list[str], name: str, are_urls: bool) -> bool:
    """Whether one column shows that no row is blank, a comment or the header again."""
    if are_urls:
        return all_start_as_urls(cells) or all(cell.startswith(("/", "http")) for cell in cells)
    words = [cell.strip(BLANK) for cell in cells]
    return min(words) >= "$" and name not in words and "sep=" not in "".join(words)


def _tidy(
    numbers: Iterable[int], rows: list[list[str]], layout: Layout, has_urls: bool
) -> tuple[list[int], list[list[str]], list[tuple[int, str]]]:
    """Drop what is no row, pad short rows, and turn away long ones."""
    kept: dict[int, list[str]] = {}
    invalid = []
    names = layout.names
    for number, row in zip(numbers, rows, strict=True):
        text = "".join(row).strip(BLANK)
        if number <= layout.header_line or not text:
            continue
        if text.startswith(("#", "sep=")):
            rest = "".join(row[1:])
            if not ("/" in rest if has_urls else rest and len(row) == layout.width):
                continue
        # Files joined with cat repeat the header.
        if [cell.strip(BLANK) for cell in row] == names:
            continue
        if "".join(row[layout.width :]).strip():
            cause = f"{len(row)} cells under {layout.width} columns"
            invalid.append((number, f"{cause}: put quotes round a cell with {layout.separator!r}"))
        elif not has_urls and len(row) == 1 < layout.width and re.search(r"\s|^\W+$", text):
            # A template would make a URL of any note under the table.
            invalid.append((number, f"{quoted(text)} is one cell under {layout.width} columns"))
        else:
            kept[number] = row + [""] * (layout.width - len(row))
    return list(kept), list(kept.values()), invalid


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
