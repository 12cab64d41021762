"""Write a build's immutable objects, each under a key that no other attempt has."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import IO, TypeVar

from waypost.build.section.shelf import Shelf
from waypost.build.workshop import Workshop, new_id
from waypost.reports import Report
from waypost.sitemaps.pages import Page, keep_names
from waypost.sitemaps.pagination import Draft, Paginator
from waypost.state.snapshots import BUILT

_In = TypeVar("_In")
_Out = TypeVar("_Out")
# Hashing, gzip and I/O all release the interpreter lock, so threads use a second core
# without the shared memory that Lambda lacks. For small sections they cost more than that.
_THREADS_FROM_BYTES = 4_000_000


class Outbox:
    def __init__(self, shop: Workshop, host: str) -> None:
        self._shop = shop
        self._prefix = f"{BUILT}{host}/objects/{new_id()}"
        self.pages_written = 0

    def put(self, name: str, body: bytes | IO[bytes] | None) -> str:
        """The key, or "" if there is nothing to keep."""
        if body is None:
            return ""
        self._shop.store.put(f"{self._prefix}-{name}", body)
        return f"{self._prefix}-{name}"

    def put_report(self, report: Report) -> str:
        return self.put("report.json", report.to_bytes())

    def put_pages(self, shelf: Shelf, old: list[Page], stage: str) -> tuple[Page, ...]:
        """Pages are uploaded while later ones are packed."""
        is_large = shelf.size(0, len(shelf)) > _THREADS_FROM_BYTES
        pages: list[Page] = []
        with ThreadPoolExecutor(2) as packers, ThreadPoolExecutor(4) as uploaders:
            pack = partial(_ahead, packers, 3) if is_large else map
            upload = partial(_ahead, uploaders, 4) if is_large else map
            drafts = Paginator(shelf, old, self._shop.limits).drafts(pack)
            for draft in upload(self._put_page, drafts):
                pages.append(draft.page)
                self.pages_written += draft.body is not None
                self._shop.progress(stage, draft.span.end, len(shelf))
        return tuple(keep_names(pages, old))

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
