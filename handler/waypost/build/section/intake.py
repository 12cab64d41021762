"""Read a manifest's rows into sorted runs of records."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import IO, NamedTuple

from waypost.build.guards import check_invalid_rows
from waypost.build.section.selecting import Selector
from waypost.build.section.sorting import Run, Sorter
from waypost.build.section.tally import Tally
from waypost.dates import Order
from waypost.findings import Finding
from waypost.manifests.reading import read_manifest
from waypost.manifests.shares import Share
from waypost.manifests.unpacking import unpacked
from waypost.policy import Policy
from waypost.reports import FileNote


class Terms(NamedTuple):
    host: str
    policy: Policy
    now: int


@dataclass(frozen=True, slots=True)
class Yield:
    """All that another process needs to take over what an intake has read."""

    runs: list[Run]
    note: FileNote
    rows: int
    left_out: tuple[Finding, ...]
    warnings: tuple[Finding, ...]
    left_out_lines: bytes
    date_orders: set[Order | None]
    waiting_records: bytes


class Intake:
    def __init__(self, terms: Terms, tally: Tally, runs: IO[bytes], stack: ExitStack) -> None:
        self.terms = terms
        self.tally = tally
        self._selector = Selector(*terms, tally)
        self._dater = self._selector.dater
        self._sorter = Sorter(runs)
        stack.enter_context(closing(self._dater.waiting))

    def read(self, stream: IO[bytes], share: Share, watch: Callable[[int], None]) -> None:
        """Read the tally's last file. `watch` is told of each chunk's bytes."""

        def watched(chunks: Iterable[bytes]) -> Iterator[bytes]:
            for chunk in chunks:
                watch(len(chunk))
                yield chunk

        number, note = len(self.tally.files) - 1, self.tally.files[-1]
        for batch in read_manifest(watched(unpacked(stream, note.name)), note, share):
            self._sorter.add(self._selector.select(number, batch))
            check_invalid_rows(self.tally, finished=False)

    def hand_over(self) -> Yield:
        tally = self.tally
        self._sorter.spill()
        return Yield(
            self._sorter.runs,
            tally.files[-1],
            tally.rows,
            tally.left_out.summary(),
            tally.warnings.summary(),
            tally.spool.dump(),
            self._dater.orders,
            self._dater.waiting.dump(),
        )

    def take_over(self, other: Yield) -> None:
        tally, note = self.tally, self.tally.files[-1]
        self._sorter.runs += other.runs
        note.used |= other.note.used
        note.ignored += [name for name in other.note.ignored if name not in note.ignored]
        tally.rows += other.rows
        tally.left_out.extend(other.left_out)
        tally.warnings.extend(other.warnings)
        tally.spool.absorb(other.left_out_lines)
        self._dater.orders |= other.date_orders
        self._dater.waiting.absorb(other.waiting_records)

    def sorted_blocks(self) -> Iterator[list[str]]:
        for records in self._dater.settled():
            self._sorter.add(records)
        return self._sorter.blocks()
