"""Annotations and a job summary, when a command runs in GitHub Actions."""

import os
import re
from collections.abc import Iterator, Sequence

import typer

from waypost.cli.output import headline, printable, say
from waypost.errors import locate
from waypost.reports import Report


def tell_github(reports: Sequence[Report], outcome: str) -> None:
    if os.environ.get("GITHUB_ACTIONS") != "true":
        return
    # The runner reads commands on stderr too, and stdout may be holding --json.
    for report in reports:
        for line in _annotations(report):
            typer.echo(line, err=True)
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        lines = [line for report in reports for line in _summary(report)]
        try:
            with open(path, "a", encoding="utf-8") as summary:
                summary.write("\n".join([*lines, _text(outcome), "", ""]))
        except OSError as error:
            say(f"Cannot write the job summary: {error}", "yellow", err=True)


def _annotations(report: Report) -> Iterator[str]:
    if refusal := report.refusal:
        message = f"{refusal.cause} {refusal.remedy}"
        yield _command("error", refusal.file, refusal.line, "Refused", message)
    for level, findings in (
        ("warning", report.warnings + report.cautions),
        ("notice", report.left_out),
    ):
        # GitHub shows ten of each level for a step, so each finding gets one.
        for finding in findings:
            first = finding.examples[0]
            title = f"{finding.message} ({finding.count:,})"
            message = f"{first.detail}. {finding.remedy}"
            kind = "warning" if finding.code == "invalid" else level
            yield _command(kind, first.file, first.line, title, message)


def _command(level: str, file: str, line: int | None, title: str, message: str) -> str:
    properties = {"file": file, "line": line, "title": f"Waypost: {title}"}
    given = ",".join(
        f"{name}={_escape(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in properties.items()
        if value
    )
    return f"::{level} {given}::{_escape(message)}"


def _escape(text: str) -> str:
    return printable(text).replace("%", "%25")


def _summary(report: Report) -> Iterator[str]:
    yield f"### {_text(headline(report))}\n"
    if report.refusal:
        yield f"**Refused:** {_text(str(report.refusal))}\n"
    rows = [("Left out", each) for each in report.left_out]
    rows += [("Warning", each) for each in report.warnings]
    rows += [("Caution", each) for each in report.cautions]
    if rows:
        yield "| | Count | Reason | First example | Remedy |\n|---|--:|---|---|---|"
    for kind, finding in rows:
        first = finding.examples[0]
        example = f"{locate(first.file, first.line)}: {first.detail}"
        cells = kind, f"{finding.count:,}", finding.message, example, finding.remedy
        yield f"| {' | '.join(map(_text, cells))} |"
    yield ""


def _text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~#!$@]", r"\\\g<0>", printable(text))
