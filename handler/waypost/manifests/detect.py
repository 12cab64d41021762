"""Choose a reader by what a file holds. Its name only breaks ties: names are often wrong."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from waypost.errors import Refused
from waypost.keys import extension_of
from waypost.manifests.batch import Batch
from waypost.manifests.contents import holds_images
from waypost.manifests.formats.csv import find_layout, read_table
from waypost.manifests.formats.json import LENIENT, has_url, is_row, read_json, read_json_lines
from waypost.manifests.formats.text import BLANK, read_text
from waypost.manifests.streams import Shard, decoded, split_lines
from waypost.manifests.templates import NO_TEMPLATES, Templates
from waypost.reports import FileNote
from waypost.urls import looks_like_url

_HEAD_CHARS = 1 << 17
_SAMPLE_LINES = 200
_COMMENTS = re.compile(r"(?:\s+|(?:#|// ).*)*+")
_JSON_START = re.compile(r'\{\s*["}]|\[\s*[\[{"\]]')


def read_manifest(
    chunks: Iterable[bytes], note: FileNote, shard: Shard, templates: Templates = NO_TEMPLATES
) -> Iterator[Batch]:
    head, rest = head_and_rest(chunks, note)
    texts = chain([head], rest)
    extension = extension_of(note.name)
    comments = _COMMENTS.match(head)
    start = head[comments.end() if comments else 0 :]
    if start.startswith("<"):
        # Imported late so that only XML pays for lxml.
        from waypost.manifests.formats.xml import read_xml

        return read_xml(head, rest, note, shard, templates)
    if _JSON_START.match(start) or ("json" in extension and not looks_like_url(start)):
        if _is_json_lines(start, extension, templates):
            return read_json_lines(split_lines(texts, note.name), note, shard, templates)
        blanked = "\n" * head.count("\n", 0, len(head) - len(start))
        return read_json(chain([blanked + start], rest), note, shard, templates)
    if head.count("\0") * 1000 > len(head) > 1000:
        raise Refused(note.name, "This is not a text file.", "Save it as text, CSV or JSON.")
    return _read_rows(head, texts, extension, note, shard, templates)


def head_and_rest(chunks: Iterable[bytes], note: FileNote) -> tuple[str, Iterator[str]]:
    texts = decoded(chunks, note)
    head = ""
    for text in texts:
        head += text
        if len(head) >= _HEAD_CHARS:
            break
    return head, texts


def _is_json_lines(start: str, extension: str, templates: Templates) -> bool:
    first, _, others = start.partition("\n")
    first = first.strip(BLANK)
    try:
        value = LENIENT.decode(first)
    except (ValueError, RecursionError):
        # The first row may be the broken one, or longer than the head.
        is_opening = first.startswith("[") or first == "{" or first.endswith(("[", "{"))
        return not is_opening and (extension in ("jsonl", "ndjson") or others.startswith('{"'))
    if others.strip(BLANK + "\n"):
        return (
            has_url(value, templates) or extension in ("jsonl", "ndjson") or isinstance(value, str)
        )
    return is_row(value, templates)


def _read_rows(
    head: str,
    texts: Iterable[str],
    extension: str,
    note: FileNote,
    shard: Shard,
    templates: Templates,
) -> Iterator[Batch]:
    sample = head.split("\n", _SAMPLE_LINES)
    # The last piece is the rest of the head, or a line that the head cuts short.
    if len(sample) > _SAMPLE_LINES or (len(head) >= _HEAD_CHARS and len(sample) > 1):
        sample.pop()
    blocks = split_lines(texts, note.name)
    layout = find_layout(sample, templates)
    is_csv = extension in ("csv", "tsv")
    if templates.loc_columns:
        # A template calls the lines of a plain list loc.
        is_list = templates.is_in_loc("loc") and not any(map(templates.is_in_loc, layout.names))
        is_table = bool(layout.header or layout.sample) and not is_list
    elif layout.width == 1:
        # As a table, it is refused for having no pages.
        is_table = is_csv and bool(layout.header) and holds_images(layout.cells(0))
    else:
        # Commas, semicolons and bars are legal in URLs, so in a list they must earn their place.
        is_table = (
            is_csv
            or layout.separator == "\t"
            or layout.header is not None
            or bool(layout.date_columns)
        )
    if is_table:
        return read_table(blocks, layout, note, shard, templates)
    name = "loc"
    if layout.header and (layout.is_named or is_csv) and not templates.loc_columns:
        note.title_lines = layout.header_line - 1
        name = layout.names[0][:100]
        note.used[name] = "loc"
        blocks = (
            (n, [line if at > layout.header_line else "" for at, line in enumerate(ls, n)])
            for n, ls in blocks
        )
    return read_text(shard.of(blocks), note, templates, name)
