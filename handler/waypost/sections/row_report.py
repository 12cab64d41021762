"""Account for every row: each is listed, or left out for a reason."""

from collections.abc import Iterator

from waypost.findings import Findings
from waypost.reports import FileNote, Report
from waypost.settings.schema import SectionTable
from waypost.settings.templates import as_noted, noted_in
from waypost.state.objects import GzipLines, LeftOut, locate_place

# Rows left out for these reasons stay in the ledger, so that other settings can list them.
BY_PATTERN = ("disallowed", "excluded")
_JUDGED_AGAIN = (
    "noindex_unseen",
    "disallow_to_deindex",
    "not_served",
    "mass_removal",
    "template_waits",
)


class RowReport:
    def __init__(self, name: str) -> None:
        self.name = name
        self.files: list[FileNote] = []
        self.rows = 0
        self.left_out = Findings()
        self.warnings = Findings()
        self.left_out_lines = GzipLines()

    def leave_out(self, url: str, code: str, place: str, detail: str) -> None:
        self.left_out.add(code, *self.locate(place), detail)
        self.left_out_lines.add([f"{url}\t{code}\t{place}\t{' '.join(detail.split())}"])

    def warn(self, code: str, place: str, detail: str, count: int = 1) -> None:
        self.warnings.add(code, *self.locate(place), detail, count)

    def locate(self, place: str) -> tuple[str, int | None]:
        return locate_place(place, self.files) or (self.name, None)


def carry_over(
    row_report: RowReport, report: Report, left_out: Iterator[LeftOut], table: SectionTable
) -> None:
    """Start from an earlier build's account, less what the settings and the change decided."""
    row_report.files += report.files
    row_report.rows = report.rows
    row_report.left_out.extend(each for each in report.left_out if each.code not in BY_PATTERN)
    row_report.warnings.extend(
        each for each in (*report.warnings, *report.cautions) if each.code not in _JUDGED_AGAIN
    )
    templates = as_noted(table.fields, table.locales)
    for note in [each for each in report.files if noted_in(each.used) != templates][:1]:
        row_report.warnings.add(
            "template_waits", note.name, None, "it was read with other settings"
        )
    for row in left_out:
        if row.code not in BY_PATTERN:
            row_report.left_out_lines.add(["\t".join(row)])
