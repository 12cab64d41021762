"""Account for every row: each is listed, or left out for a reason."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from waypost.build.section.spools import Spool, stored_lines
from waypost.findings import Findings
from waypost.reports import FileNote, Report
from waypost.stores.base import Store

_OF_THE_RULES = ("noindex_unseen", "disallow_to_deindex", "not_served")


class LeftOut(NamedTuple):
    """A line of a section's list of what it left out."""

    url: str  # a path on this host, a full URL on another, or "" for an invalid row
    code: str
    place: str
    detail: str


class Tally:
    def __init__(self, name: str) -> None:
        self.name = name
        self.files: list[FileNote] = []
        self.rows = 0
        self.left_out = Findings()
        self.warnings = Findings()
        self.spool = Spool()

    def leave_out(self, url: str, code: str, place: str, detail: str) -> None:
        self.left_out.add(code, *self.locate(place), detail)
        self.spool.add([f"{url}\t{code}\t{place}\t{' '.join(detail.split())}"])

    def warn(self, code: str, place: str, detail: str, count: int = 1) -> None:
        self.warnings.add(code, *self.locate(place), detail, count)

    def locate(self, place: str) -> tuple[str, int | None]:
        return locate_place(place, self.files) or (self.name, None)


def locate_place(place: str, files: Sequence[FileNote]) -> tuple[str, int | None] | None:
    """The file and line that an entry's `place` stands for, if it has one."""
    file, _, line = place.partition(":")
    if not file or int(file) >= len(files):
        return None
    return files[int(file)].name, int(line) if line else None


def read_left_out(store: Store, key: str) -> Iterator[LeftOut]:
    return (LeftOut(*line.split("\t")) for line in stored_lines(store, key))


def carry_over(tally: Tally, report: Report, left_out: Iterator[LeftOut]) -> None:
    """Start from an earlier build's account, less what the robots rules decided."""
    tally.files += report.files
    tally.rows = report.rows
    tally.left_out.extend(each for each in report.left_out if each.code != "disallowed")
    tally.warnings.extend(each for each in report.warnings if each.code not in _OF_THE_RULES)
    for row in left_out:
        if row.code != "disallowed":
            tally.spool.add(["\t".join(row)])
