"""Build one section: read, select, sort, paginate, render, gzip. Nothing here goes live."""

import json
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

from waypost.build import guards
from waypost.build.inputs import Manifest
from waypost.build.objects import Outbox
from waypost.build.section.insights import NEARLY_ALL, TOO_FEW_TO_TELL, watch_dates, watch_slashes
from waypost.build.section.intake import Terms
from waypost.build.section.ledger import date_by_hash, ledger_lines, read_page, stored_entries
from waypost.build.section.reading import sorted_records
from waypost.build.section.shelf import Shelf
from waypost.build.section.sorting import unique
from waypost.build.section.spools import Spool, stored_lines
from waypost.build.section.tally import Tally, carry_over, read_left_out
from waypost.build.workshop import Workshop
from waypost.dates import w3c
from waypost.digests import digest
from waypost.entries import Entries
from waypost.errors import Refused, StoreError, quoted
from waypost.limits import MAX_NEWS_URLS
from waypost.policy import Policy
from waypost.reports import Report, read_report
from waypost.robots.matching import matcher_for
from waypost.sitemaps.changes import Change, Comparison
from waypost.sitemaps.documents import url_lines
from waypost.sitemaps.news import Story, newest, story_of
from waypost.sitemaps.pages import Page
from waypost.state.model import Section
from waypost.state.snapshots import BUILT


@dataclass(frozen=True, slots=True)
class Order:
    host: str
    name: str
    policy: Policy
    live: Section | None
    last_seen: int  # when its previous manifest was
    force: bool = False
    strict: bool = False


@dataclass(frozen=True, slots=True)
class Outcome:
    order: Order
    report: Report
    at: int
    digest: str = ""  # of the manifest
    section: Section | None = None  # None if it is refused
    report_key: str = ""


def build_section(shop: Workshop, order: Order, manifest: Manifest | None) -> Outcome:
    """Without a manifest, select the live section's own entries again under new rules."""
    try:
        with ExitStack() as stack:
            return _Build(shop, order, manifest, stack).run()
    except OSError as error:
        raise StoreError(
            f"Cannot write temporary files: {error.strerror or error}. "
            "Free some space, or point TMPDIR at a disk that has some."
        ) from error


class _Build:
    def __init__(
        self, shop: Workshop, order: Order, manifest: Manifest | None, stack: ExitStack
    ) -> None:
        self._shop = shop
        self._order = order
        self._manifest = manifest
        self._stack = stack
        self._live = order.live or Section("", "", 0, ())
        self._digest = manifest.digest if manifest else self._live.digest
        self._origin = order.policy.origin(order.host)
        self._rules = matcher_for(order.policy.rules)
        self._tally = Tally(manifest.name if manifest else order.name)
        self._outbox = Outbox(shop, order.host)
        self._shelf = stack.enter_context(closing(Shelf()))
        self._ledger = stack.enter_context(closing(Spool()))
        stack.callback(self._tally.spool.close)
        self._stories: list[Story] = []
        self._selected = 0
        self._has_hashes = self._is_counted = False

    def run(self) -> Outcome:
        order, tally, now = self._order, self._tally, self._shop.now()
        try:
            self._shelve(self._read(self._manifest) if self._manifest else self._recall())
            if self._manifest:
                guards.check_invalid_rows(tally, finished=True)
                guards.check_yield(tally, self._selected, self._live.selected, force=order.force)
            old = [replace(page, key=self._if_stored(page.key)) for page in self._live.pages]
            pages = self._outbox.put_pages(self._shelf, old, f"Writing {order.name}")
            report = self._report(len(pages), self._compare(old, pages))
            if order.strict:
                invalid = [each for each in report.left_out if each.code == "invalid"]
                guards.check_strict([*invalid, *report.warnings])
        except Refused as error:
            if isinstance(error, guards.TooLarge) and self._shop.role == "request":
                raise
            report = replace(self._report(0, Change()), refusal=error.refusal)
            return Outcome(order, report, now, self._digest, None, self._outbox.put_report(report))
        section = self._section(pages, report)
        return Outcome(order, report, now, self._digest, section, section.report)

    def _read(self, manifest: Manifest) -> Iterator[Entries]:
        shop, tally = self._shop, self._tally
        terms = Terms(self._order.host, self._order.policy, shop.now())
        records = sorted_records(shop, manifest, terms, tally, self._stack)
        uploaded = min(manifest.uploaded, shop.now())
        blocks = watch_slashes(watch_dates(unique(records, tally), uploaded, tally), tally)
        # With no earlier hashes to compare, any date would be invented.
        if self._live.has_hashes and self._if_stored(self._live.ledger):
            # A file that was copied with its times may claim to be older than its forerunner.
            uploaded = uploaded if uploaded >= self._order.last_seen else shop.now()
            ledger = stored_lines(shop.store, self._live.ledger)
            blocks = date_by_hash(blocks, self._stack.enter_context(closing(ledger)), w3c(uploaded))
        return self._shown(blocks, tally.rows)

    def _recall(self) -> Iterator[Entries]:
        live, store = self._live, self._shop.store
        guards.check_size(self._order.name, self._shop.ceiling, rows=live.selected)
        for key in filter(None, [live.ledger, *(page.key for page in live.pages)]):
            if not self._if_stored(key):
                raise StoreError(f"{store.location}/{key} is gone. Publish its section again.")
        self._tally.rows = live.selected
        if report := read_report(store, live.report):
            carry_over(self._tally, report, read_left_out(store, self._if_stored(live.left_out)))
        return self._shown(stored_entries(store, live), live.selected)

    def _shown(self, blocks: Iterable[Entries], total: int) -> Iterator[Entries]:
        for entries in blocks:
            self._shop.progress(f"Sorting {self._order.name}", self._selected, total)
            yield entries

    def _shelve(self, blocks: Iterable[Entries]) -> None:
        for entries in blocks:
            self._selected += len(entries)
            self._has_hashes = self._has_hashes or any(entries.hashes)
            blocked = self._rules.blocked_among(entries.paths)
            self._ledger.add(ledger_lines(entries, blocked))
            for index, rule in blocked.items():
                path = entries.paths[index]
                self._tally.leave_out(path, "disallowed", entries.places[index], rule.over(path))
            entries.drop(blocked)
            self._shelf.add(url_lines(entries, self._origin))
            if any(entries.news):
                pairs = zip(entries.paths, entries.news, strict=True)
                self._stories += (story_of(self._origin + at, news) for at, news in pairs if news)
            if len(self._stories) > 10 * MAX_NEWS_URLS:
                self._stories = newest(self._stories)
        self._is_counted = True

    def _compare(self, old: list[Page], new: tuple[Page, ...]) -> Change:
        shelf = self._shelf
        comparison = Comparison(self._on_removed)
        kept = {page.digest for page in new}
        starts = [bisect_left(range(len(shelf)), page.start, key=shelf.path) for page in old]
        for page, (first, end) in zip(old, pairwise([*starts, len(shelf)]), strict=True):
            if page.key and page.digest not in kept:
                self._shop.progress(f"Comparing {self._order.name}", first, len(shelf))
                comparison.compare(read_page(self._shop.store, page), shelf.blocks(first, end))
        if comparison.redated >= max(TOO_FEW_TO_TELL, NEARLY_ALL * self._live.urls):
            detail = f"{comparison.redated:,} of {self._live.urls:,} URLs have a new date"
            self._tally.warn("dates_move_together", "", detail)
        return comparison.result(self._live.urls, len(shelf))

    def _on_removed(self, path: str) -> None:
        if self._live.basis != self._order.policy.basis and (rule := self._rules.blocking(path)):
            detail = f"{quoted(path)} was listed and is now under {quoted(str(rule))}"
            self._tally.warn("disallow_to_deindex", "", detail)

    def _report(self, pages: int, change: Change) -> Report:
        order, tally = self._order, self._tally
        if not self._is_counted:
            # Counts from part of a file would not add up.
            return Report(order.host, order.name, tuple(tally.files))
        if pages and (order.policy.alias_of or not order.policy.crawl):
            why = "the host is an alias" if order.policy.alias_of else "crawl is false"
            tally.warn("not_served", "", why)
        return Report(
            order.host,
            order.name,
            tuple(tally.files),
            rows=tally.rows,
            listed=len(self._shelf),
            left_out=tally.left_out.summary(),
            warnings=tally.warnings.summary(),
            pages=pages,
            pages_written=self._outbox.pages_written if pages else 0,
            added=change.added,
            changed=change.changed,
            removed=change.removed,
        )

    def _section(self, pages: tuple[Page, ...], report: Report) -> Section:
        news = json.dumps(newest(self._stories)).encode() if self._stories else None
        return Section(
            digest=self._digest,
            basis=self._order.policy.basis,
            selected=self._selected,
            pages=pages,
            has_hashes=self._has_hashes,
            news_digest=digest([news]) if news else "",
            report=self._outbox.put_report(report),
            left_out=self._outbox.put("left-out.tsv.gz", self._tally.spool.finish()),
            ledger=self._outbox.put("ledger.tsv.gz", self._ledger.finish()),
            news=self._outbox.put("news.json", news),
        )

    def _if_stored(self, key: str) -> str:
        """Checking lets a new build repair a release that has lost an object."""
        return key if key and key in self._stored else ""

    @cached_property
    def _stored(self) -> set[str]:
        return {item.key for item in self._shop.store.items(f"{BUILT}{self._order.host}/")}
