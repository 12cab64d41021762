"""Sort any number of records in bounded memory."""

import os
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from typing import IO

from waypost.entries import EntryBlock
from waypost.errors import quoted
from waypost.sections.duplicates import unique as unique
from waypost.sections.row_report import RowReport

_STRING_OVERHEAD = 64
_BLOCK_BYTES = 1 << 17


Run = list[tuple[int, int, int]]  # each block's file descriptor, offset and length


class Sorter:
    def __init__(self, file: IO[bytes], run_bytes: int = 24 << 20) -> None:
        self._run_bytes = run_bytes
        self._records: list[str] = []
        self._bytes = 0
        self._file = file
        # Another process may add its own, from a file that this one has open too.
        self.runs: list[Run] = []

    def add(self, records: list[str]) -> None:
        self._records += records
        self._bytes += sum(map(len, records)) + _STRING_OVERHEAD * len(records)
        if self._bytes >= self._run_bytes:
            self.spill()

    def spill(self) -> None:
        self.runs.append([self._write(block) for block in self._sorted_blocks()])
        self._file.flush()

    def blocks(self) -> Iterator[list[str]]:
        return _merge([*(map(_load, run) for run in self.runs), self._sorted_blocks()])

    def _sorted_blocks(self) -> Iterator[list[str]]:
        records, size = self._records, self._bytes
        self._records, self._bytes = [], 0
        records.sort()
        step = max(1, len(records) * _BLOCK_BYTES // max(1, size))
        return (records[first : first + step] for first in range(0, len(records), step))

    def _write(self, block: list[str]) -> tuple[int, int, int]:
        return self._file.fileno(), self._file.tell(), self._file.write("\n".join(block).encode())


def _load(extent: tuple[int, int, int]) -> list[str]:
    descriptor, offset, length = extent
    return os.pread(descriptor, length, offset).decode().split("\n")


def _merge(runs: list[Iterator[list[str]]]) -> Iterator[list[str]]:
    """Merge a block at a time: list.sort merges sorted stretches far faster than heapq."""
    heads: list[list[str]] = [[] for _ in runs]
    sizes = [0] * len(runs)
    while True:
        for at, (head, run) in enumerate(zip(heads, runs, strict=True)):
            # Topping up early keeps the rounds few and large.
            if len(head) * 2 <= sizes[at]:
                head += (block := next(run, []))
                sizes[at] = len(block)
        if not any(heads):
            return
        bound = min(head[-1] for head in heads if head)
        merged: list[str] = []
        for head in heads:
            cut = bisect_right(head, bound)
            merged += head[:cut]
            del head[:cut]
        merged.sort()
        yield merged


def watch_slashes(blocks: Iterable[EntryBlock], row_report: RowReport) -> Iterator[EntryBlock]:
    # Earlier paths whose twin could still come: "/a" sorts before "/a-b", and "/a/" after.
    open_paths: list[str] = []
    for entries in blocks:
        paths = entries.paths
        if "/\n" in "\n".join([*paths, ""]):
            bare = {path[:-1] for path in paths if path[-1] == "/"}
            for path in sorted(bare.intersection([*open_paths, *paths])):
                place = entries.places[bisect_left(paths, path + "/")]
                row_report.warn("slash_twins", place, f"{quoted(path)} and {quoted(path + '/')}")
        if paths:
            starts = (paths[-1][:end] for end in range(1, len(paths[-1]) + 1))
            own = [start for start in starts if paths[bisect_left(paths, start)] == start]
            open_paths = [*filter(paths[-1].startswith, open_paths), *own]
        yield entries
