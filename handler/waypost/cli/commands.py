"""The commands: each parses its arguments, calls the client and prints."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from waypost.api import Client
from waypost.cli.github import tell_github
from waypost.cli.options import (
    AnyHost,
    Files,
    Force,
    Host,
    IntoSection,
    Json,
    OneSection,
    StoreOption,
    Strict,
)
from waypost.cli.output import (
    Exit,
    count,
    describe_changes,
    emit_json,
    failures_reported,
    progress_shown,
    say,
    show_explanation,
    show_findings,
    show_refusal,
    show_report,
    show_status,
)
from waypost.errors import Misuse, Refused
from waypost.manifests.local import Source
from waypost.releases.publish import PublishResult
from waypost.robots.matcher import GOOGLEBOT


def publish(
    host: Host,
    files: Files,
    section: IntoSection = None,
    force: Force = False,
    strict: Strict = False,
    store: StoreOption = None,
    as_json: Json = False,
) -> None:
    """Check files, upload them and make them live."""
    with _client(store, as_json) as client:
        sources = _sources(host, files)
        result = _even_if_refused(
            lambda: client.publish(host, *sources, section=section, force=force, strict=strict)
        )
    outcome = f"Release {result.release} of {result.host} is live."
    if result.release is None:
        outcome = "Nothing was published. What was live stays live."
    elif result.superseded:
        names = ", ".join(result.superseded)
        outcome = f"A newer upload replaced this one before it went live: {names}."
    _finish_publish(result, outcome, as_json)


def check(
    host: Host,
    files: Files,
    section: IntoSection = None,
    force: Force = False,
    strict: Strict = False,
    store: StoreOption = None,
    as_json: Json = False,
) -> None:
    """Give the report that publish would, and write nothing.

    With a store, the host's rules and live release are taken into account.
    """
    with _client(store, as_json) as client:
        sources = _sources(host, files)
        result = _even_if_refused(
            lambda: client.check(host, *sources, section=section, force=force, strict=strict)
        )
    _finish_publish(result, f"publish would {'accept' if result.ok else 'refuse'} this.", as_json)


def build(
    host: AnyHost = None,
    force: Annotated[
        bool, typer.Option("--force", help="Build again, and override the guards that allow it.")
    ] = False,
    store: StoreOption = None,
    as_json: Json = False,
) -> None:
    """Bring releases up to date with sites/, and prune old objects."""
    with _client(store, as_json) as client:
        result = client.build(host, force=force)
    if as_json:
        emit_json(result)
    else:
        for report in result.reports:
            show_report(report)
        made = count(len(result.reports), "build")
        say(f"{count(len(result.hosts), 'host')} looked at, {made} made.")
    for each in result.refusals:
        show_refusal(each.refusal, f"Refused for {each.host}", err=True)
    _exit(result.ok, result.errors)


def status(host: AnyHost = None, store: StoreOption = None, as_json: Json = False) -> None:
    """Show what is live, the history and any refusals.

    Exits with 1 on a refusal or an overdue build.
    """
    with _client(store, as_json) as client:
        result = client.status(host)
    if as_json:
        emit_json(result)
    else:
        for each in result.hosts:
            show_status(each, detailed=bool(host))
        for stray in result.strays:
            show_refusal(stray, "Not read")
        if not result.hosts:
            say(f"{store} has no hosts. waypost publish HOST FILE adds one.")
    _exit(result.ok, result.errors)


def rollback(
    host: Host,
    section: OneSection = None,
    to: Annotated[
        int | None, typer.Option(metavar="RELEASE", help="A number that status shows.")
    ] = None,
    store: StoreOption = None,
    as_json: Json = False,
) -> None:
    """Go back to the release before the live one, as a new release.

    It holds until the file that it undid changes, or is published again.
    """
    with _client(store, as_json) as client:
        result = client.rollback(host, section=section, to=to)
    if as_json:
        return emit_json(result)
    say(f"Release {result.release} of {result.host} is live: {result.cause}.", "green")
    for line in describe_changes(result.changes):
        say(f"  {line}")
    return None


def remove(
    host: Host, section: OneSection = None, store: StoreOption = None, as_json: Json = False
) -> None:
    """Take a host or a section down, and delete its files under sites/."""
    with _client(store, as_json) as client:
        result = client.remove(host, section=section)
    if as_json:
        return emit_json(result)
    say(f"Removed {f'{section} from ' if section else ''}{result.host}.", "green")
    if result.release > 1:
        say(f"  waypost rollback {result.host} brings back what was live.")
    return None


def explain(
    url: Annotated[str, typer.Argument(metavar="URL", help="Such as https://example.com/page.")],
    agent: Annotated[str, typer.Option(metavar="NAME", help="The crawler.")] = GOOGLEBOT,
    store: StoreOption = None,
    as_json: Json = False,
) -> None:
    """Say whether a URL may be crawled and whether it is listed, and why."""
    with _client(store, as_json) as client:
        result = client.explain(url, agent=agent)
    (emit_json if as_json else show_explanation)(result)


def verify(
    urls: Annotated[
        list[str], typer.Argument(metavar="URL...", help="Such as https://example.com.")
    ],
    timeout: Annotated[
        float,
        typer.Option(min=1, max=86400, metavar="SECONDS", help="The most to spend on a host."),
    ] = 600,
    store: StoreOption = None,
    as_json: Json = False,
) -> None:
    """Read deployed hosts as a crawler would, and report what is wrong.

    It works on any site. With a store it also compares what is served with what was published.
    """
    with _client(store, as_json) as client:
        result = client.verify(*urls, timeout=timeout)
    if as_json:
        emit_json(result)
    for each in () if as_json else result.hosts:
        found = count(len(each.problems), "problem") if each.problems else "no problems"
        read = f"{count(each.sitemaps, 'sitemap')}, {count(each.urls, 'URL')}"
        say(f"{each.origin}: {read}, {found}", "red" if each.problems else "green", bold=True)
        show_findings("Problem", each.problems, "red")
        for note in each.notes:
            say(f"  {note}")
    if not all(each.reached for each in result.hosts):
        raise typer.Exit(Exit.UNAVAILABLE)
    _exit(result.ok)


@contextmanager
def _client(store: str | None, as_json: bool) -> Iterator[Client]:
    with failures_reported(as_json), progress_shown() as progress:
        yield Client(store or "", progress=progress)


def _sources(host: str, files: list[str]) -> list[Source]:
    # pages.txt is a well-formed host name.
    if Path(host).is_file() and "." in host:
        raise Misuse(f"{host} is a file. Name the host first, as in: example.com {host}")
    return [sys.stdin.buffer if name == "-" else name for name in dict.fromkeys(files)]


def _even_if_refused(call: Callable[[], PublishResult]) -> PublishResult:
    try:
        return call()
    except Refused as error:
        result: PublishResult = error.result
        return result


def _finish_publish(result: PublishResult, outcome: str, as_json: bool) -> NoReturn:
    if as_json:
        emit_json(result)
    for report in () if as_json else result.reports:
        if report.files:
            show_report(report)
    for refusal in filter(None, (report.refusal for report in result.reports)):
        show_refusal(refusal, err=True)
    if not as_json:
        say(outcome, "green" if result.ok else "red")
    tell_github(result.reports, outcome)
    _exit(result.ok)


def _exit(is_ok: bool, errors: Sequence[str] = ()) -> NoReturn:
    for error in errors:
        say(f"Error: {error}", "red", err=True)
    raise typer.Exit(Exit.UNAVAILABLE if errors else Exit.DONE if is_ok else Exit.REFUSED)
