"""The commands: each parses its arguments, calls the client and prints."""

import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

import typer

from waypost.cli.github import tell_github
from waypost.cli.options import (
    AnyHost,
    Host,
    Json,
    StoreOption,
    host_named,
    section_named,
    store_named,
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
from waypost.diagnose.explain import explain as explain_url
from waypost.diagnose.status import HostStatus, host_status, strays_outside_hosts
from waypost.errors import Misuse, Refusal, Refused
from waypost.manifests.local import collect_inputs
from waypost.releases import publish as publishing
from waypost.releases import rollback as undoing
from waypost.releases.prune import prune
from waypost.releases.publish import Published
from waypost.releases.sync import sync_host
from waypost.releases.updater import StateUpdater
from waypost.reports import Report, with_file_names
from waypost.robots.matcher import GOOGLEBOT
from waypost.sections.context import BuildContext
from waypost.state.codec import UnreadableState
from waypost.state.snapshots import all_hosts, read_snapshot
from waypost.stores.base import Store
from waypost.stores.directory import DirectoryStore
from waypost.stores.dry import DryStore

Files = Annotated[
    list[str],
    typer.Argument(
        metavar="FILE...",
        help="Manifests, site.toml, robots.txt, a sitemap index, or - for standard input.",
    ),
]
Section = Annotated[
    str | None, typer.Option(metavar="NAME", help="Make all the manifests one section.")
]
Force = Annotated[
    bool, typer.Option("--force", help="Allow losing over half the URLs, or blocking the host.")
]
Strict = Annotated[bool, typer.Option("--strict", help="Refuse on any invalid row or warning.")]


def publish(
    host: Host,
    files: Files,
    section: Section = None,
    force: Force = False,
    strict: Strict = False,
    store: StoreOption = None,
    as_json: Json = False,
) -> None:
    """Check files, upload them and make them live."""
    with failures_reported(as_json):
        host, opened = _host_and_not_a_file(host), store_named(store)
        if isinstance(opened, DirectoryStore):
            opened.create()
        result = _run(publishing.publish, opened, host, files, section, force, strict)
    if result.release is None:
        outcome = "Nothing was published. What was live stays live."
    elif result.superseded:
        outcome = (
            f"A newer upload replaced this one before it went live: {', '.join(result.superseded)}."
        )
    else:
        outcome = f"Release {result.release} of {host} is live."
    _finish(host, result, outcome, as_json)


def check(
    host: Host,
    files: Files,
    section: Section = None,
    force: Force = False,
    strict: Strict = False,
    store: StoreOption = None,
    as_json: Json = False,
) -> None:
    """Give the report that publish would, and write nothing.

    With a store, the host's rules and live release are taken into account.
    """
    with failures_reported(as_json):
        host = _host_and_not_a_file(host)
        dry = DryStore(store_named(store) if store else None)
        result = _run(publishing.check, dry, host, files, section, force, strict)
    is_refused = any(report.refusal for report in result.reports)
    _finish(host, result, f"publish would {'refuse' if is_refused else 'accept'} this.", as_json)


def _host_and_not_a_file(text: str) -> str:
    # pages.txt is a well-formed host name.
    if Path(text).is_file() and "." in text:
        raise Misuse(f"{text} is a file. Name the host first, as in: example.com {text}")
    return host_named(text)


def _run(
    action: Callable[..., Published],
    store: Store,
    host: str,
    files: list[str],
    section: str | None,
    force: bool,
    strict: bool,
) -> Published:
    with ExitStack() as stack:
        try:
            uploads = collect_inputs(host, files, section_named(section), sys.stdin.buffer, stack)
            context = BuildContext(store, progress=stack.enter_context(progress_shown()))
            result = action(context, host, uploads, force=force, strict=strict)
        except Refused as error:
            return Published([Report(host, None, refusal=error.refusal)])
    return replace(
        result, reports=[with_file_names(each, uploads.paths) for each in result.reports]
    )


def _finish(host: str, result: Published, outcome: str, as_json: bool) -> None:
    refusals = [report.refusal for report in result.reports if report.refusal]
    if as_json:
        emit_json({"ok": not refusals, "host": host, **asdict(result)})
    for report in () if as_json else result.reports:
        if report.files:
            show_report(report)
    for refusal in refusals:
        show_refusal(refusal, err=True)
    if not as_json:
        say(outcome, "red" if refusals else "green")
    tell_github(result.reports, outcome)
    raise typer.Exit(Exit.REFUSED if refusals else Exit.DONE)


OneSection = Annotated[str | None, typer.Option(metavar="NAME", help="Only this section.")]


def build(
    host: AnyHost = None,
    force: Annotated[
        bool, typer.Option("--force", help="Build again, and override the guards that allow it.")
    ] = False,
    store: StoreOption = None,
    as_json: Json = False,
) -> None:
    """Bring releases up to date with sites/, and prune old objects."""
    reports: list[Report] = []
    refusals: list[tuple[str, Refusal]] = []
    errors = []
    with failures_reported(as_json), progress_shown() as progress:
        opened = store_named(store, built=False)
        context = BuildContext(
            opened, progress=progress, on_report=lambda each, _: reports.append(each)
        )
        hosts = _hosts(opened, host)
        for name in hosts:
            try:
                prune(StateUpdater(context, name, sync_host(context, name, force=force)))
            except UnreadableState as error:
                errors.append(str(error))
        # Afterwards, since an alias is in order only once its target is built.
        for name in hosts:
            refusals += [(name, each) for each in _status(opened, name, False, []).refusals]
    if as_json:
        standing = [{"host": name, "refusal": refusal} for name, refusal in refusals]
        is_ok = not refusals and not errors
        emit_json({"ok": is_ok, "reports": reports, "refusals": standing, "errors": errors})
    else:
        for report in reports:
            show_report(report)
        say(f"{count(len(hosts), 'host')} looked at, {count(len(reports), 'build')} made.")
    for name, refusal in refusals:
        show_refusal(refusal, f"Refused for {name}", err=True)
    _exit(errors, bool(refusals))


def status(host: AnyHost = None, store: StoreOption = None, as_json: Json = False) -> None:
    """Show what is live, the history and any refusals.

    Exits with 1 on a refusal or an overdue build.
    """
    errors: list[str] = []
    with failures_reported(as_json), ThreadPoolExecutor(16) as pool:
        opened = store_named(store)
        hosts = _hosts(opened, host)
        statuses = list(pool.map(lambda name: _status(opened, name, bool(host), errors), hosts))
        strays = [] if host else strays_outside_hosts(opened)
    has_problems = any(each.needs_attention for each in statuses)
    if as_json:
        is_ok = not has_problems and not errors
        emit_json({"ok": is_ok, "hosts": statuses, "strays": strays, "errors": errors})
    else:
        for each in statuses:
            show_status(each, detailed=bool(host))
        for stray in strays:
            show_refusal(stray, "Not read")
        if not hosts:
            say(f"{opened.location} has no hosts. waypost publish HOST FILE adds one.")
    _exit(errors, has_problems)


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
    with failures_reported(as_json), progress_shown() as progress:
        host, context = host_named(host), BuildContext(store_named(store), progress=progress)
        _hosts(context.store, host)
        live = undoing.rollback(context, host, section_named(section), to)
    if as_json:
        emit_json({"ok": True, "host": host, "release": live.number, "changes": live.changes})
        return
    say(f"Release {live.number} of {host} is live: {live.cause}.", "green")
    for line in describe_changes(live.changes):
        say(f"  {line}")


def remove(
    host: Host, section: OneSection = None, store: StoreOption = None, as_json: Json = False
) -> None:
    """Take a host or a section down, and delete its files under sites/."""
    with failures_reported(as_json):
        host, section = host_named(host), section_named(section)
        live = undoing.remove(BuildContext(store_named(store)), host, section)
    if as_json:
        emit_json({"ok": True, "host": host, "release": live.number, "changes": live.changes})
        return
    say(f"Removed {section} from {host}." if section else f"Removed {host}.", "green")
    if live.number > 1:
        say(f"  waypost rollback {host} brings back what was live.")


def _hosts(store: Store, given: str | None) -> list[str]:
    if given is None:
        return all_hosts(store)
    snapshot = read_snapshot(store, host_named(given))
    if not (snapshot.is_known or snapshot.version or snapshot.sources.strays):
        remedy = "waypost status lists the hosts."
        raise Refused(snapshot.host, f"It is not in {store.location}.", remedy)
    return [snapshot.host]


def _status(store: Store, host: str, reports: bool, errors: list[str]) -> HostStatus:
    """One host's damaged state must not hide the others."""
    try:
        return host_status(store, read_snapshot(store, host), time.time(), reports=reports)
    except UnreadableState as error:
        errors.append(str(error))
        return HostStatus(host)


def _exit(errors: list[str], has_problems: bool) -> None:
    for error in errors:
        say(f"Error: {error}", "red", err=True)
    raise typer.Exit(Exit.UNAVAILABLE if errors else Exit.REFUSED if has_problems else Exit.DONE)


def explain(
    url: Annotated[str, typer.Argument(metavar="URL", help="Such as https://example.com/page.")],
    agent: Annotated[str, typer.Option(metavar="NAME", help="The crawler.")] = GOOGLEBOT,
    store: StoreOption = None,
    as_json: Json = False,
) -> None:
    """Say whether a URL may be crawled and whether it is listed, and why."""
    with failures_reported(as_json):
        found = explain_url(store_named(store), url, agent)
    if as_json:
        emit_json({"ok": True, **asdict(found)})
    else:
        show_explanation(found)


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
    # Imported late so that publish does not wait for lxml and ssl.
    from waypost.diagnose.verify.crawler import origin_of
    from waypost.diagnose.verify.crawler import verify as verify_host

    verdicts = []
    with failures_reported(as_json):
        opened = store_named(store) if store else None
        for origin in dict.fromkeys([origin_of(url) for url in urls]):
            with progress_shown() as progress:
                verdicts.append(verdict := verify_host(origin, opened, timeout, progress))
            if as_json:
                continue
            found = count(len(verdict.problems), "problem") if verdict.problems else "no problems"
            read = f"{count(verdict.sitemaps, 'sitemap')}, {count(verdict.urls, 'URL')}"
            say(f"{origin}: {read}, {found}", "red" if verdict.problems else "green", bold=True)
            show_findings("Problem", verdict.problems, "red")
            for note in verdict.notes:
                say(f"  {note}")
    is_ok = not any(verdict.problems for verdict in verdicts)
    if as_json:
        emit_json({"ok": is_ok, "hosts": verdicts})
    if not all(verdict.reached for verdict in verdicts):
        raise typer.Exit(Exit.UNAVAILABLE)
    raise typer.Exit(Exit.DONE if is_ok else Exit.REFUSED)
