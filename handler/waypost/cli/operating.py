"""waypost build, status, rollback and remove."""

import time
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import typer

from waypost.build import rollback as undoing
from waypost.build.desk import Desk
from waypost.build.pruning import prune
from waypost.build.sync import sync_host
from waypost.build.workshop import Workshop
from waypost.cli.options import (
    AnyHost,
    Host,
    Json,
    StoreOption,
    host_named,
    section_named,
    store_named,
)
from waypost.cli.showing import describe_changes, show_refusal, show_report, show_status
from waypost.cli.terminal import Exit, count, emit_json, failures_reported, progress_shown, say
from waypost.diagnose.status import HostStatus, host_status, strays_outside_hosts
from waypost.errors import Refusal, Refused
from waypost.reports import Report
from waypost.state.codec import UnreadableState
from waypost.state.snapshots import all_hosts, look
from waypost.stores.base import Store

Section = Annotated[str | None, typer.Option(metavar="NAME", help="Only this section.")]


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
        shop = Workshop(opened, progress=progress, on_report=lambda each, _: reports.append(each))
        hosts = _hosts(opened, host)
        for name in hosts:
            try:
                prune(Desk(shop, name, sync_host(shop, name, force=force)))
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
    _finish(errors, bool(refusals))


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
    _finish(errors, has_problems)


def rollback(
    host: Host,
    section: Section = None,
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
        host, shop = host_named(host), Workshop(store_named(store), progress=progress)
        _hosts(shop.store, host)
        live = undoing.rollback(shop, host, section_named(section), to)
    if as_json:
        emit_json({"ok": True, "host": host, "release": live.number, "changes": live.changes})
        return
    say(f"Release {live.number} of {host} is live: {live.cause}.", "green")
    for line in describe_changes(live.changes):
        say(f"  {line}")


def remove(
    host: Host, section: Section = None, store: StoreOption = None, as_json: Json = False
) -> None:
    """Take a host or a section down, and delete its files under sites/."""
    with failures_reported(as_json):
        host, section = host_named(host), section_named(section)
        live = undoing.remove(Workshop(store_named(store)), host, section)
    if as_json:
        emit_json({"ok": True, "host": host, "release": live.number, "changes": live.changes})
        return
    say(f"Removed {section} from {host}." if section else f"Removed {host}.", "green")
    if live.number > 1:
        say(f"  waypost rollback {host} brings back what was live.")


def _hosts(store: Store, given: str | None) -> list[str]:
    if given is None:
        return all_hosts(store)
    snapshot = look(store, host_named(given))
    if not (snapshot.is_known or snapshot.version or snapshot.sources.strays):
        remedy = "waypost status lists the hosts."
        raise Refused(snapshot.host, f"It is not in {store.location}.", remedy)
    return [snapshot.host]


def _status(store: Store, host: str, reports: bool, errors: list[str]) -> HostStatus:
    """One host's damaged state must not hide the others."""
    try:
        return host_status(store, look(store, host), time.time(), reports=reports)
    except UnreadableState as error:
        errors.append(str(error))
        return HostStatus(host)


def _finish(errors: list[str], has_problems: bool) -> None:
    for error in errors:
        say(f"Error: {error}", "red", err=True)
    raise typer.Exit(Exit.UNAVAILABLE if errors else Exit.REFUSED if has_problems else Exit.DONE)
