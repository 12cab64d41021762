"""Read a manifest's files into sorted records: within the ceiling, on two cores where that pays."""

import io
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from typing import IO, NamedTuple

from waypost.dates import DateOrder
from waypost.errors import quoted
from waypost.findings import Finding
from waypost.keys import extension_of
from waypost.manifests.columns import meaning_of
from waypost.manifests.contents import is_rank_tracker
from waypost.manifests.detect import read_manifest
from waypost.manifests.manifest import Manifest
from waypost.manifests.streams import WHOLE, Shard, measure, unpacked
from waypost.manifests.templates import Templates
from waypost.reports import FileNote
from waypost.sections.context import BuildContext
from waypost.sections.guards import check_invalid_rows, check_size
from waypost.sections.row_report import RowReport
from waypost.sections.selection import Selector
from waypost.sections.sort import Run, Sorter
from waypost.sections.worker import InheritedFile, run_worker
from waypost.settings.policy import Policy
from waypost.settings.schema import SectionTable

_ONE_ROW_A_LINE = ("txt", "jsonl", "ndjson")
# Starting the worker takes as long as reading about half of this.
_WORKER_FROM_BYTES = 20_000_000
_OURS, _THEIRS = Shard(0, 2), Shard(1, 2)


class ReadOptions(NamedTuple):
    host: str
    policy: Policy
    table: SectionTable
    now: int


@dataclass(frozen=True, slots=True)
class WorkerResult:
    """All that another process needs to take over what a reader has read."""

    runs: list[Run]
    note: FileNote
    rows: int
    left_out: tuple[Finding, ...]
    warnings: tuple[Finding, ...]
    left_out_lines: bytes
    date_orders: set[DateOrder | None]
    waiting_records: bytes


class ManifestReader:
    def __init__(
        self, options: ReadOptions, row_report: RowReport, runs: IO[bytes], stack: ExitStack
    ) -> None:
        self.options = options
        self.row_report = row_report
        self._selector = Selector(
            options.host, options.policy, options.now, row_report, options.table
        )
        self.templates = Templates(options.table)
        self._lastmods = self._selector.lastmods
        self._sorter = Sorter(runs)
        stack.enter_context(closing(self._lastmods))

    def read(self, stream: IO[bytes], shard: Shard, watch: Callable[[int], None]) -> None:
        """Read the report's last file. `watch` is told of each chunk's bytes."""

        def watched(chunks: Iterable[bytes]) -> Iterator[bytes]:
            for chunk in chunks:
                watch(len(chunk))
                yield chunk

        number, note = len(self.row_report.files) - 1, self.row_report.files[-1]
        chunks = watched(unpacked(stream, note.name))
        for batch in read_manifest(chunks, note, shard, self.templates):
            self._sorter.add(self._selector.select(number, batch))
            check_invalid_rows(self.row_report, finished=False)

    def hand_over(self) -> WorkerResult:
        row_report = self.row_report
        self._sorter.spill()
        return WorkerResult(
            self._sorter.runs,
            row_report.files[-1],
            row_report.rows,
            row_report.left_out.summary(),
            row_report.warnings.summary(),
            row_report.left_out_lines.dump(),
            self._lastmods.orders,
            self._lastmods.waiting.dump(),
        )

    def take_over(self, other: WorkerResult) -> None:
        row_report, note = self.row_report, self.row_report.files[-1]
        self._sorter.runs += other.runs
        note.used |= other.note.used
        note.ignored += [name for name in other.note.ignored if name not in note.ignored]
        row_report.rows += other.rows
        row_report.left_out.extend(other.left_out)
        row_report.warnings.extend(other.warnings)
        row_report.left_out_lines.absorb(other.left_out_lines)
        self._lastmods.orders |= other.date_orders
        self._lastmods.waiting.absorb(other.waiting_records)

    def settle_dates(self) -> None:
        for records in self._lastmods.settled():
            self._sorter.add(records)

    def sorted_blocks(self) -> Iterator[list[str]]:
        self.settle_dates()
        return self._sorter.blocks()


def sorted_records(
    context: BuildContext,
    manifest: Manifest,
    options: ReadOptions,
    row_report: RowReport,
    stack: ExitStack,
) -> Iterator[list[str]]:
    ceiling = context.ceiling
    ours, theirs = (stack.enter_context(tempfile.TemporaryFile()) for _ in range(2))  # noqa: SIM115
    reader = ManifestReader(options, row_report, ours, stack)
    # Packed sizes at first, each replaced by the true one as its file is opened.
    total = sum(file.size for file in manifest.files)
    done = 0

    def watch(count: int) -> None:
        nonlocal done
        check_size(manifest.name, ceiling, rows=row_report.rows, size=total)
        context.progress(f"Reading {manifest.name}", min(done, total), total)
        done += count

    for file in manifest.files:
        watch(0)
        row_report.files.append(FileNote(file.name))
        with file.open() as stream:
            size = measure(stream, file.name, max_bytes=ceiling.bytes, max_lines=ceiling.rows)
            total += size.bytes - file.size
            # Less one, for a header.
            rows = size.lines - 1 if extension_of(file.name) in _ONE_ROW_A_LINE else 0
            check_size(manifest.name, ceiling, rows=rows, size=total)
            if size.bytes < _WORKER_FROM_BYTES or os.cpu_count() == 1:
                reader.read(stream, WHOLE, watch)
            else:
                call = partial(_read_in_worker, options, row_report.files)
                with run_worker(call, [stream, theirs]) as result:
                    reader.read(stream, _OURS, watch)
                    if read := result():
                        reader.take_over(read)
                    else:
                        # If the worker met a refusal, so will we.
                        reader.read(stream, _THEIRS, watch)
        _warn_of_columns(row_report)
        if not manifest.is_export:
            reader.settle_dates()
    watch(0)
    reader.templates.check(row_report.files)
    return reader.sorted_blocks()


def _read_in_worker(
    options: ReadOptions, files: list[FileNote], source: int, target: int
) -> WorkerResult:
    row_report = RowReport("")
    row_report.files = files
    with ExitStack() as stack, closing(row_report.left_out_lines), open(target, "ab") as runs:
        reader = ManifestReader(options, row_report, runs, stack)
        reader.read(io.BufferedReader(InheritedFile(source)), _THEIRS, lambda _: None)
        return reader.hand_over()


def _warn_of_columns(row_report: RowReport) -> None:
    place, note = str(len(row_report.files) - 1), row_report.files[-1]
    for name in note.ignored if note.has_header is False else ():
        row_report.warn("ambiguous_column", place, f"{name} has no name")
    meanings = {name: meaning_of(name) for name in note.ignored}
    if names := [name for name, each in meanings.items() if each and each.field == "priority"]:
        row_report.warn("priority_ignored", place, f"it has {' and '.join(sorted(names))}")
    if "lastmod" not in note.used.values() and is_rank_tracker(note.ignored):
        for name in (name for name, each in meanings.items() if each and each.field == "lastmod"):
            row_report.warn("date_not_used", place, f"{quoted(name)} is when a ranking was checked")
