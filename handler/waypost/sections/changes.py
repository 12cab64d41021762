"""Count what a build changes in its section, one of the live pages at a time, on every core."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import IO, NamedTuple

from waypost.errors import quoted
from waypost.robots.matcher import Matcher
from waypost.sections.context import BuildContext
from waypost.sections.lastmod import DateChanges
from waypost.sections.line_file import LineFile
from waypost.sections.row_report import Counted, RowReport
from waypost.sitemaps.diff import Change, UrlChange, count_changes
from waypost.sitemaps.format import lastmod_of, line_blocks
from waypost.sitemaps.pages import Page
from waypost.state.objects import page_body, unzipped_blocks
from waypost.workers import Extent, Workers


class _Replaced(NamedTuple):
    """A live page, and the new lines from its first path to its last."""

    page: Page
    body: bytes
    lines: list[Extent]


class Comparison:
    def __init__(
        self, context: BuildContext, workers: Workers, row_report: RowReport, stage: str
    ) -> None:
        self._context = context
        self._workers = workers
        self._row_report = row_report
        self._stage = stage
        self.dates = DateChanges()

    def count(
        self, old: Sequence[Page], new: Sequence[Page], lines: LineFile, new_rules: Matcher | None
    ) -> Change:
        """An old page without a key is lost, and what it held is not known."""
        same = {page.digest for page in new}
        pages = [page for page in old if page.key and page.digest not in same]
        compare = partial(_compare, self._row_report.name, new_rules)
        total = Change()
        for change, dates, counted in self._workers.map(compare, self._replaced(pages, lines)):
            total += change
            self.dates.extend(dates)
            self._row_report.absorb(counted)
        growth = sum(page.urls for page in new) - sum(page.urls for page in old)
        return replace(total, added=max(0, growth + total.removed))

    def _replaced(self, pages: Sequence[Page], lines: LineFile) -> Iterator[_Replaced]:
        for done, page in enumerate(pages):
            self._context.progress(self._stage, done, len(pages))
            extents = lines.extents(lines.before(page.start), lines.up_to(page.last))
            yield _Replaced(page, page_body(self._context.store, page), extents)


def _compare(
    name: str, new_rules: Matcher | None, replaced: _Replaced, _: IO[bytes]
) -> tuple[Change, DateChanges, Counted]:
    old, dates = replaced.page, DateChanges()

    def read(page: Page) -> Iterable[list[str]]:
        if page is old:
            return unzipped_blocks(old, replaced.body)
        return line_blocks(map(Extent.read, replaced.lines))

    def watch(change: UrlChange) -> None:
        dates.add(lastmod_of(change.old), lastmod_of(change.new))
        if new_rules and not change.new and (rule := new_rules.blocking(change.path)):
            detail = f"{quoted(change.path)} was listed and is now under {quoted(str(rule))}"
            row_report.warn("disallow_to_deindex", "", detail)

    with closing(RowReport(name)) as row_report:
        change = count_changes([old], [replace(old, digest="")], read, watch)
        return change, dates, row_report.dump()
