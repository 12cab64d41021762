"""waypost publish and waypost check."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

import typer

from waypost.build.publish import publishing
from waypost.build.publish.publishing import Published
from waypost.build.publish.uploads import gather
from waypost.build.workshop import Workshop
from waypost.cli.github import tell_github
from waypost.cli.options import Host, Json, StoreOption, host_named, section_named, store_named
from waypost.cli.showing import show_refusal, show_report
from waypost.cli.terminal import Exit, emit_json, failures_reported, progress_shown, say
from waypost.errors import Misuse, Refused
from waypost.reports import Report, with_file_names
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
            uploads = gather(host, files, section_named(section), sys.stdin.buffer, stack)
            shop = Workshop(store, progress=stack.enter_context(progress_shown()))
            result = action(shop, host, uploads, force=force, strict=strict)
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
