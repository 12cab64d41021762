"""A section's rendered lines on disk, where any range of them can become a page."""

import os
import tempfile
from array import array
from collections.abc import Iterator
from itertools import accumulate

from waypost.limits import MAX_LOC_CHARS
from waypost.sitemaps.documents import path_of

_CHUNK_BYTES = 1 << 20
_LONGEST_LOC_BYTES = MAX_LOC_CHARS * len("&apos;") + len("<url><loc></loc>")


class Shelf:
    """Reading uses pread, so that several threads can pack pages at once."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._offsets = array("q", [0])

    def add(self, lines: list[str]) -> None:
        text = "".join(lines)
        sizes = map(len, lines if text.isascii() else map(str.encode, lines))
        self._offsets.fromlist(list(accumulate(sizes, initial=self._offsets.pop())))
        self._file.write(text.encode())
        self._file.flush()

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def size(self, first: int, end: int) -> int:
        return self._offsets[end] - self._offsets[first]

    def path(self, index: int) -> str:
        length = min(self.size(index, index + 1), _LONGEST_LOC_BYTES)
        start = os.pread(self._file.fileno(), length, self._offsets[index])
        return path_of(start.decode(errors="ignore"))

    def chunks(self, first: int, end: int) -> Iterator[bytes]:
        stop = self._offsets[end]
        for offset in range(self._offsets[first], stop, _CHUNK_BYTES):
            yield os.pread(self._file.fileno(), min(_CHUNK_BYTES, stop - offset), offset)

    def blocks(self, first: int, end: int) -> Iterator[list[str]]:
        """The lines themselves, without their line ends."""
        partial = b""
        for chunk in self.chunks(first, end):
            whole, newline, partial = (partial + chunk).rpartition(b"\n")
            if newline:
                yield whole.decode().split("\n")

    def close(self) -> None:
        self._file.close()
