"""Results as text or JSON on stdout; progress and errors on stderr."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from enum import IntEnum

import typer

from waypost.diagnose.explain import Explanation
from waypost.diagnose.status import HostStatus, ReleaseStatus
from waypost.errors import Misuse, Refusal, Refused, StoreError, locate
from waypost.findings import Finding
from waypost.reports import FileNote, Report
from waypost.sitemaps.diff import Change

_SHOWN = 3
_IGNORED_SHOWN = 8


class Exit(IntEnum):
    DONE = 0
    REFUSED = 1
    MISUSE = 2
    UNAVAILABLE = 3


def printable(text: str) -> str:
    """File names and servers' words could otherwise move the cursor or start a line.

    GitHub Actions obeys "##[" anywhere in a line of its log, and "::" at the start.
    """
    text = re.sub(r"^(\s*):(?=:)", r"\1\\x3a", text).replace("##[", "##\\x5b")
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def say(
    text: str = "", colour: str | None = None, *, bold: bool = False, err: bool = False
) -> None:
    typer.secho(printable(text), fg=colour, bold=bold or None, err=err)


def emit_json(value: object) -> None:
    typer.echo(json.dumps(value, indent=2, default=asdict).replace("##[", "##\\u005b"))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


@contextmanager
def failures_reported(as_json: bool) -> Iterator[None]:
    """An expected failure gets a message and an exit code, and no traceback."""
    try:
        yield
    except (Refused, Misuse, StoreError) as error:
        kinds = {Refused: Exit.REFUSED, Misuse: Exit.MISUSE, StoreError: Exit.UNAVAILABLE}
        code = next(code for kind, code in kinds.items() if isinstance(error, kind))
        if as_json:
            emit_json({"ok": False, "error": str(error)})
        say(f"Error: {error}", "red", err=True)
        raise typer.Exit(code) from None


@contextmanager
def progress_shown() -> Iterator[Callable[[str, int, int], None]]:
    if not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    console = Console(stderr=True)
    with Progress(
        *columns, TimeElapsedColumn(), console=console, transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task("Starting", total=None)
        yield lambda stage, done, total: bar.update(
            task, description=printable(stage), completed=done, total=total + 1
        )


def headline(report: Report) -> str:
    title = f"{report.host} {report.section or 'settings'}"
    if report.refusal:
        return f"{title}: refused"
    if report.section is None:
        return f"{title}: accepted"
    left_out = report.rows - report.listed
    return (
        f"{title}: {count(report.rows, 'row')} read, {report.listed:,} listed "
        f"in {count(report.pages, 'page')}, {left_out:,} left out"
    )


def show_report(report: Report) -> None:
    say(headline(report), "red" if report.refusal else None, bold=True)
    for note in report.files[:_SHOWN] if report.section else ():
        _show_file(note)
    if report.section and len(report.files) > _SHOWN:
        say(f"  and {len(report.files) - _SHOWN:,} more files")
    show_findings("Left out", report.left_out, None)
    show_findings("Warning", report.warnings, "yellow")
    show_findings("Caution", report.cautions, "yellow")
    if report.section and not report.refusal:
        change = _change(report.change)
        say(f"  {change}; {count(report.pages_written, 'new or changed page')}")


def _show_file(note: FileNote) -> None:
    titles = f", {count(note.title_lines, 'line')} above the header" if note.title_lines else ""
    if note.format:
        say(f"  {note.name}: {note.format}, {note.encoding}{titles}")
    if note.used:
        used = (
            name if name == field else f"{name} as {field}" for name, field in note.used.items()
        )
        say(f"    used: {', '.join(used)}")
    if note.ignored:
        more = len(note.ignored) - _IGNORED_SHOWN
        rest = f" and {more} more (see --json)" if more > 0 else ""
        say(f"    ignored: {', '.join(note.ignored[:_IGNORED_SHOWN])}{rest}")


def show_findings(label: str, findings: Iterable[Finding], colour: str | None) -> None:
    for finding in findings:
        say(f"  {label} ({finding.count:,}): {finding.message}", colour)
        for example in finding.examples[:_SHOWN]:
            say(f"    {locate(example.file, example.line)}: {example.detail}")
        say(f"    > {finding.remedy}")


def show_refusal(refusal: Refusal, label: str = "Refused", *, err: bool = False) -> None:
    say(f"{label}: {locate(refusal.file, refusal.line)}: {refusal.cause}", "red", err=err)
    say(f"{' ' * (len(label) - len(label.lstrip()))}  > {refusal.remedy}", err=err)


def _change(change: Change) -> str:
    return f"{change.added:,} added, {change.changed:,} changed, {change.removed:,} removed"


def describe_changes(changes: Mapping[str, Change]) -> list[str]:
    return [f"{name}: {_change(change)}" for name, change in changes.items()]


def show_status(status: HostStatus, *, detailed: bool) -> None:
    live = status.live
    parts = ["not live"]
    if live:
        parts = [
            f"release {live.number}",
            f"{count(live.urls, 'URL')} in {count(live.pages, 'page')}",
        ]
        parts[1:] = [f"alias of {status.alias_of}"] if status.alias_of else parts[1:]
        parts[1:] = parts[1:] if status.crawl else ["crawl = false"]
    say(f"{status.host}: {', '.join(parts)}", bold=True)
    for refusal in status.refusals:
        show_refusal(refusal, "  Refused")
    if status.pending:
        label = "Overdue" if status.overdue else "Not built yet"
        say(f"  {label}: {', '.join(status.pending)}. waypost build does it now.", "yellow")
    for section in status.sections:
        if section.rolled_back:
            say(f"  Rolled back: {section.name}, until its manifest changes", "yellow")
    for stray in status.strays:
        show_refusal(stray, "  Not read")
    if detailed:
        for release in ([live] if live else []) + status.history:
            _show_release(release, release is live)
        for report in status.reports:
            say()
            show_report(report)


def _show_release(release: ReleaseStatus, is_live: bool) -> None:
    changes = ["settings"] * release.rules_changed + describe_changes(release.changes)
    mark = "live" if is_live else ""
    what = "; ".join(changes) or "no change"
    say(f"  {release.number:>3} {mark:4}  {release.at}  {release.cause}  ({what})")


def show_explanation(found: Explanation) -> None:
    say(found.url, bold=True)
    verdict = "Allowed" if found.allowed else "Blocked"
    say(f"{verdict} for {found.agent}", "green" if found.allowed else "red")
    say(f"  Group: {', '.join(found.group) or 'none'}. {found.group_reason}")
    if found.winner is None:
        say("  No rule matches.")
    for each in [found.winner, *found.beaten] if found.winner else ():
        label = "Decided by" if each is found.winner else "  It beats"
        say(f"  {label} {each.rule}  ({locate(each.file, each.line)})")
    if found.beaten:
        say("  The longest rule wins, and Allow wins a tie.")
    say("Listed" if found.listed else "Not listed", "green" if found.listed else "yellow")
    for listing in found.listings:
        say(f"  In {listing.page}, {f'dated {listing.lastmod}' if listing.lastmod else 'no date'}")
    for row in found.left_out:
        say(f"  {locate(row.file or row.section, row.line)}: {row.message}: {row.detail}")
        say(f"    > {row.remedy}")
    for note in found.notes:
        say(f"  {note}")
