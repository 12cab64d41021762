"""A manifest's bytes, gunzipped if need be, within the stated limits."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from gzip import BadGzipFile
from typing import IO

from isal import igzip, isal_zlib

from waypost.errors import Refused
from waypost.gzip_format import GZIP_MAGIC
from waypost.limits import GZIP_RATIO_FROM_BYTES, MAX_GZIP_RATIO

_CHUNK_BYTES = 1 << 18
_OTHER_CONTAINERS = {
    b"PK\x03\x04": "a zip file or an Excel workbook",
    b"\xd0\xcf\x11\xe0": "an Excel or Word file",
    b"PAR1": "a Parquet file",
    b"Obj\x01": "an Avro file",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"\xfd7zXZ": "compressed with xz",
    b"BZh9": "compressed with bzip2",
    b"{\\rtf": "a rich text file",
    b"%PDF": "a PDF file",
}


@dataclass(frozen=True, slots=True)
class Size:
    bytes: int
    lines: int  # 0 where they were not counted


def unpacked(stream: IO[bytes], name: str) -> Iterator[bytes]:
    """The bytes decide whether it is gzip: browsers and CDNs unzip without renaming."""
    stream.seek(0)
    try:
        # Twice, because a .gz served with Content-Encoding is often saved that way.
        source = stream
        for _ in range(2):
            is_gzip = source.read(2) == GZIP_MAGIC
            source.seek(0)
            if is_gzip:
                source = igzip.open(source)  # type: ignore[no-untyped-call]
        chunk = source.read(_CHUNK_BYTES)
        _refuse_other_containers(chunk, name)
        while chunk:
            yield chunk
            chunk = source.read(_CHUNK_BYTES)
    except (EOFError, BadGzipFile, isal_zlib.error) as error:  # type: ignore[misc]
        cause = f"The gzip data is cut off or damaged ({error})."
        raise Refused(name, cause, "Export and upload it again.") from None


def measure(stream: IO[bytes], name: str, *, max_bytes: int, max_lines: int) -> Size:
    """A pass at disk speed, so that a cut, huge or runaway file is refused before parsing.

    It stops early once the bytes pass their limit.
    """
    packed = stream.seek(0, os.SEEK_END)
    stream.seek(0)
    if stream.read(2) != GZIP_MAGIC and (packed > max_bytes or packed <= max_lines):
        return Size(packed, 0)
    size = lines = 0
    for chunk in unpacked(stream, name):
        size += len(chunk)
        lines += chunk.count(b"\n")
        if size > max(GZIP_RATIO_FROM_BYTES, packed * MAX_GZIP_RATIO):
            cause = f"It unzips to over {MAX_GZIP_RATIO} times its size, which no export does."
            raise Refused(name, cause, "Look for a loop in the export, or upload it unzipped.")
        if size > max_bytes:
            break
    return Size(size, lines)


def _refuse_other_containers(head: bytes, name: str) -> None:
    kind = next((kind for mark, kind in _OTHER_CONTAINERS.items() if head.startswith(mark)), None)
    if head[257:263] in (b"ustar\0", b"ustar "):
        kind = "a tar archive"
    if kind:
        remedy = "Save it as plain text, CSV, JSON Lines or XML; gzip is the only packing read."
        raise Refused(name, f"This is {kind}.", remedy)
