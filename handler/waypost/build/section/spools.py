"""Long lists of lines that a build keeps beside its pages, gzipped."""

import io
import tempfile
from collections.abc import Generator, Iterable, Iterator
from typing import IO

from isal import igzip, isal_zlib

from waypost.gzip_format import GZIP_WBITS
from waypost.stores.base import Store


class Spool:
    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(max_size=1 << 22)  # noqa: SIM115
        self._compressor = isal_zlib.compressobj(1, wbits=GZIP_WBITS)
        self._pending: list[str] = []
        self._is_empty = True

    def add(self, lines: Iterable[str]) -> None:
        self._pending += lines
        if len(self._pending) >= 100:
            self._flush()

    def finish(self) -> IO[bytes] | None:
        """The gzipped lines, or None if there were none."""
        self._flush()
        self._file.write(self._compressor.flush())
        self._file.seek(0)
        return None if self._is_empty else self._file

    def dump(self) -> bytes:
        """`finish`, in a form that another process can `absorb`."""
        stream = self.finish()
        return stream.read() if stream else b""

    def absorb(self, dumped: bytes) -> None:
        for line in lines_in(io.BytesIO(dumped)):
            self.add([line])

    def close(self) -> None:
        self._file.close()

    def _flush(self) -> None:
        if self._pending:
            text = "\n".join(self._pending) + "\n"
            self._file.write(self._compressor.compress(text.encode(errors="backslashreplace")))
            self._pending, self._is_empty = [], False


def lines_in(stream: IO[bytes]) -> Iterator[str]:
    unzipped = igzip.open(stream)  # type: ignore[no-untyped-call]
    with io.TextIOWrapper(unzipped, encoding="utf-8", newline="\n") as text:
        for line in text:
            yield line[:-1]


def stored_lines(store: Store, key: str) -> Generator[str, None, None]:
    if key:
        with store.open(key) as stream:
            yield from lines_in(stream)
