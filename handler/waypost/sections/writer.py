"""Write a section's rendered lines as pages, each under a key that no other build has."""

import os
import tempfile
from array import array
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import accumulate
from operator import attrgetter
from typing import IO, TypeVar

from waypost.keys import objects_prefix
from waypost.limits import MAX_LOC_CHARS
from waypost.reports import Report
from waypost.sections.context import BuildContext, new_id
from waypost.sitemaps.format import line_blocks, path_of
from waypost.sitemaps.pages import Page, keep_names
from waypost.sitemaps.pagination import Draft, Paginator

_CHUNK_BYTES = 1 << 20
_LONGEST_LOC_BYTES = MAX_LOC_CHARS * len("&apos;") + len("<url><loc></loc>")
# Hashing, gzip and I/O all release the interpreter lock, so threads use a second core
# without the shared memory that Lambda lacks. For small sections they cost more than that.
_THREADS_FROM_BYTES = 4_000_000


class LineFile:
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

    def page_blocks(self, page: Page) -> Iterator[list[str]]:
        """The lines of a page that was cut from this file."""
        first = bisect_left(range(len(self)), page.start, key=self.path)
        return line_blocks(self.chunks(first, first + page.urls))

    def close(self) -> None:
        self._file.close()


_In = TypeVar("_In")
_Out = TypeVar("_Out")


class ObjectWriter:
    def __init__(self, context: BuildContext, host: str) -> None:
        self._context = context
        self._prefix = objects_prefix(host, new_id())
        self.pages_written = 0

    def put(self, name: str, body: bytes | IO[bytes] | None) -> str:
        """The key, or "" if there is nothing to keep."""
        if body is None:
            return ""
        self._context.store.put(self._prefix + name, body)
        return self._prefix + name

    def put_report(self, report: Report) -> str:
        return self.put("report.json", report.to_bytes())

    def put_pages(
        self, line_file: LineFile, old: list[Page], kept: list[Page], stage: str
    ) -> tuple[Page, ...]:
        """Write the ranges of the old pages but those kept. Pages go up while others are packed."""
        is_large = line_file.size(0, len(line_file)) > _THREADS_FROM_BYTES
        pages: list[Page] = []
        with ThreadPoolExecutor(2) as packers, ThreadPoolExecutor(4) as uploaders:
            pack = partial(_ahead, packers, 3) if is_large else map
            upload = partial(_ahead, uploaders, 4) if is_large else map
            drafts = Paginator(line_file, old, self._context.limits, kept).drafts(pack)
            for draft in upload(self._put_page, drafts):
                pages.append(draft.page)
                self.pages_written += draft.body is not None
                self._context.progress(stage, draft.span.end, len(line_file))
        return tuple(sorted([*keep_names(pages, old), *kept], key=attrgetter("start")))

    def _put_page(self, draft: Draft) -> Draft:
        key = self.put(f"{draft.span.first}.xml.gz", draft.body) or draft.page.key
        return replace(draft, page=replace(draft.page, key=key))


def _ahead(
    pool: ThreadPoolExecutor, depth: int, function: Callable[[_In], _Out], items: Iterable[_In]
) -> Iterator[_Out]:
    """`map` on a pool, holding only a few results at a time."""
    pending: deque[Future[_Out]] = deque()
    for item in items:
        pending.append(pool.submit(function, item))
        if len(pending) >= depth:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()
