"""Bytes to text and lines, in whatever encoding and line ends the file was saved."""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import chain

from waypost.errors import Refused
from waypost.limits import MAX_ROW_CHARS
from waypost.reports import FileNote

_MARKS = (
    (codecs.BOM_UTF32_LE, "UTF-32LE"),
    (codecs.BOM_UTF32_BE, "UTF-32BE"),
    (codecs.BOM_UTF16_LE, "UTF-16LE"),
    (codecs.BOM_UTF16_BE, "UTF-16BE"),
    (codecs.BOM_UTF8, "UTF-8"),
)
_DECLARED = re.compile(rb"""\s*<\?xml[^>]*encoding\s*=\s*["']([A-Za-z0-9._-]+)""")
# Files that claim these are so often UTF-8 that the bytes are the better witness.
_DOUBTFUL = ("utf", "ascii", "iso8859-1", "cp1252")
_HIGH_RUN = re.compile(rb"[\x80-\xff]{4}")
_FALLBACK = "waypost-windows-1252"

Lines = tuple[int, list[str]]  # the number of the first line, and the lines


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    if not isinstance(error, UnicodeDecodeError):
        raise error
    # Western text has accents here and there. A run of them is Cyrillic or Japanese in some
    # other code page, and decoding that would list URLs that do not exist.
    if _HIGH_RUN.search(error.object, max(0, error.start - 3), error.start + 4):
        return "\ufffd", error.start + 1
    return error.object[error.start : error.start + 1].decode("cp1252", "replace"), error.start + 1


codecs.register_error(_FALLBACK, _as_windows_1252)


def decoded(chunks: Iterable[bytes], note: FileNote) -> Iterator[str]:
    """Text without a byte order mark, and with every line end made \\n."""
    chunks = iter(chunks)
    head = next(chunks, b"")
    note.encoding = _encoding(head)
    rest = chain([head], chunks)
    if note.encoding == "UTF-8":
        texts = _from_utf8(rest, note)
    else:
        texts = codecs.iterdecode(rest, note.encoding, "replace")
    held = ""
    for text in chain([next(texts, "").lstrip("\ufeff")], texts):
        # A \r at the end may be the first half of \r\n.
        text, held = held + text, ""
        if "\r" in text:
            held = "\r" if text.endswith("\r") else ""
            text = text.removesuffix("\r").replace("\r\n", "\n").replace("\r", "\n")
        if text:
            yield text
    if held:
        yield "\n"


def split_lines(texts: Iterable[str], name: str) -> Iterator[Lines]:
    number = 1
    partial = ""
    for text in texts:
        lines = text.split("\n")
        lines[0] = partial + lines[0]
        if len(lines[0]) > MAX_ROW_CHARS:
            raise row_too_long(name, number)
        partial = lines.pop()
        if lines:
            yield number, lines
            number += len(lines)
    if partial:
        yield number, [partial]


def row_too_long(name: str, line: int) -> Refused:
    cause = f"A row is over {MAX_ROW_CHARS:,} characters."
    return Refused(name, cause, "Write one URL a row, and check for an unclosed quote.", line=line)


def _encoding(head: bytes) -> str:
    for mark, name in _MARKS:
        if head.startswith(mark):
            return name
    sample = head[:400]
    for name, high_bytes in (("UTF-16LE", sample[1::2]), ("UTF-16BE", sample[::2])):
        if high_bytes.count(0) * 2 > len(high_bytes) > sample.count(0) - len(high_bytes) // 2:
            return name
    if declared := _DECLARED.match(head):
        try:
            name = codecs.lookup(declared[1].decode()).name
            if name not in _DOUBTFUL and not name.startswith("utf") and b"<".decode(name) == "<":
                return name
        except (LookupError, ValueError):
            pass
    return "UTF-8"


def _from_utf8(chunks: Iterable[bytes], note: FileNote) -> Iterator[str]:
    pending = b""
    for chunk in chain(chunks, [b""]):
        data = pending + chunk
        try:
            text, used = codecs.utf_8_decode(data, "strict", not chunk)
        except UnicodeDecodeError:
            note.encoding = "Windows-1252"
            text, used = codecs.utf_8_decode(data, _FALLBACK, not chunk)
        pending = data[used:]
        yield text
