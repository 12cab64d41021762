"""`waypost.Client`: values in, results out, and nothing printed.

The names of the results' fields are public: they are those of --json.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from waypost.diagnose.explain import Explanation, explain
from waypost.diagnose.status import HostStatus, host_status, strays_outside_hosts
from waypost.errors import Misuse, Refusal, Refused, StoreError, quoted
from waypost.hosts import normalise_site
from waypost.keys import section_name
from waypost.limits import MAX_SECTION_NAME_CHARS
from waypost.manifests.local import Source, collect_inputs
from waypost.releases.prune import prune
from waypost.releases.publish import PublishResult, check, publish
from waypost.releases.rollback import remove, rollback
from waypost.releases.sync import sync_host
from waypost.releases.updater import StateUpdater
from waypost.reports import Report, with_file_names
from waypost.robots.matcher import GOOGLEBOT
from waypost.sections.context import BuildContext, Progress
from waypost.sitemaps.diff import Change
from waypost.state.snapshots import all_hosts, read_snapshot
from waypost.stores.directory import DirectoryStore
from waypost.stores.dry import DryStore
from waypost.stores.locations import DEMO, open_store

if TYPE_CHECKING:
    from waypost.diagnose.verify.crawler import HostCheck


@dataclass(frozen=True, slots=True)
class HostRefusal:
    host: str
    refusal: Refusal


@dataclass(frozen=True, slots=True)
class BuildResult:
    ok: bool
    reports: list[Report]
    refusals: list[HostRefusal]
    errors: list[str]
    hosts: list[str]


@dataclass(frozen=True, slots=True)
class StatusResult:
    ok: bool
    hosts: list[HostStatus]
    strays: list[Refusal]
    errors: list[str]


@dataclass(frozen=True, slots=True)
class RollbackResult:
    ok: bool
    host: str
    release: int
    changes: Mapping[str, Change]
    cause: str


@dataclass(frozen=True, slots=True)
class VerifyResult:
    ok: bool
    hosts: list["HostCheck"]


class Client:
    """One method for each command, with its flags as keywords. Threads may share a client.

    `store` is a directory, s3://bucket[/prefix] or "demo", and by default WAYPOST_STORE.
    `progress` is called with a stage's name, how much of it is done, and the total.
    """

    def __init__(
        self, store: str | os.PathLike[str] | None = None, *, progress: Progress | None = None
    ) -> None:
        self.store = os.environ.get("WAYPOST_STORE", "") if store is None else os.fspath(store)
        self._progress = progress or (lambda *_: None)

    def publish(
        self,
        host: str,
        *sources: Source,
        section: str | None = None,
        force: bool = False,
        strict: bool = False,
    ) -> PublishResult:
        """Check the sources, upload them and make them live. Raises Refused if any is refused."""
        return self._submit(publish, self._context, host, sources, section, force, strict)

    def check(
        self,
        host: str,
        *sources: Source,
        section: str | None = None,
        force: bool = False,
        strict: bool = False,
    ) -> PublishResult:
        """What `publish` would return or raise. It writes nothing, and needs no store."""
        context = self._context if self.store else None
        dry = DryStore(context.store if context else None)
        context = replace(context or BuildContext(dry, progress=self._progress), store=dry)
        return self._submit(check, context, host, sources, section, force, strict)

    def build(self, host: str | None = None, *, force: bool = False) -> BuildResult:
        """Bring releases up to date with sites/, and prune. It goes on past a host that fails."""
        reports: list[Report] = []
        errors: dict[str, str] = {}
        context = replace(self._unbuilt, on_report=lambda report, _: reports.append(report))
        hosts = _hosts(context, host)
        for name in hosts:
            try:
                prune(StateUpdater(context, name, sync_host(context, name, force=force)))
            except StoreError as error:
                errors[name] = str(error)
        # Afterwards, since an alias is in order only once its target is built.
        statuses = _statuses(context, hosts, errors, detailed=False)
        refusals = [
            HostRefusal(each.host, refusal) for each in statuses for refusal in each.refusals
        ]
        return BuildResult(not (refusals or errors), reports, refusals, [*errors.values()], hosts)

    def status(self, host: str | None = None) -> StatusResult:
        """What is live, waiting or refused. For one host, its history and reports too."""
        context, errors = self._context, dict[str, str]()
        statuses = _statuses(context, _hosts(context, host), errors, detailed=host is not None)
        strays = [] if host else strays_outside_hosts(context.store)
        is_ok = not errors and not any(each.needs_attention for each in statuses)
        return StatusResult(is_ok, statuses, strays, [*errors.values()])

    def rollback(
        self, host: str, *, section: str | None = None, to: int | None = None
    ) -> RollbackResult:
        """Make an earlier release live again, as a new release."""
        (host,) = _hosts(self._context, host)
        live = rollback(self._context, host, _section(section), to)
        return RollbackResult(True, host, live.number, live.changes, live.cause)

    def remove(self, host: str, *, section: str | None = None) -> RollbackResult:
        """Take a host or a section down, and delete its files under sites/."""
        host = _host(host)
        live = remove(self._context, host, _section(section))
        return RollbackResult(True, host, live.number, live.changes, live.cause)

    def explain(self, url: str, *, agent: str = GOOGLEBOT) -> Explanation:
        """Whether a URL may be crawled and whether it is listed, and why."""
        return explain(self._context.store, url, agent)

    def verify(self, *urls: str, timeout: float = 600) -> VerifyResult:
        """Read deployed hosts as a crawler would. With a store, also compare them with it."""
        # Imported late so that publish does not wait for lxml and ssl.
        from waypost.diagnose.verify.crawler import origin_of, verify

        store = self._context.store if self.store else None
        origins = dict.fromkeys([origin_of(url) for url in urls])
        hosts = [verify(origin, store, timeout, self._progress) for origin in origins]
        return VerifyResult(not any(each.problems for each in hosts), hosts)

    @cached_property
    def _unbuilt(self) -> BuildContext:
        if not self.store:
            raise Misuse(
                "No store is named. Give --store DIR or s3://BUCKET, or set WAYPOST_STORE."
            )
        return BuildContext(open_store(self.store), progress=self._progress)

    @cached_property
    def _context(self) -> BuildContext:
        # Each client gets a new copy of the demo, which no request has built yet.
        for host in all_hosts(self._unbuilt.store) if self.store == DEMO else ():
            sync_host(self._unbuilt, host)
        return self._unbuilt

    def _submit(
        self,
        action: Callable[..., PublishResult],
        context: BuildContext,
        host: str,
        sources: Sequence[Source],
        section: str | None,
        force: bool,
        strict: bool,
    ) -> PublishResult:
        host = _host(host)
        if not sources:
            raise Misuse("Give at least one file, or an iterable of rows.")
        with ExitStack() as stack:
            try:
                inputs = collect_inputs(host, sources, _section(section), stack)
                if isinstance(context.store, DirectoryStore):
                    context.store.create()
                result = action(context, host, inputs, force=force, strict=strict)
            except Refused as error:
                error.result = error.result or PublishResult(
                    host, [Report(host, None, refusal=error.refusal)]
                )
                raise
        result = replace(result, reports=[with_file_names(r, inputs.paths) for r in result.reports])
        for refusal in filter(None, (report.refusal for report in result.reports)):
            refused = Refused(refusal.file, refusal.cause, refusal.remedy, line=refusal.line)
            refused.result = result
            raise refused
        return result


def _host(text: str) -> str:
    host = normalise_site(text)
    if host is None:
        raise Misuse(f"{quoted(text)} is not a host name. Give one such as example.com.")
    return host


def _section(text: str | None) -> str | None:
    name = section_name(text) if text else None
    if text is not None and (name is None or (name != text and not name.strip("-"))):
        raise Misuse(
            f"--section takes a name of 1 to {MAX_SECTION_NAME_CHARS} characters in a-z and 0-9."
        )
    return name


def _hosts(context: BuildContext, given: str | None) -> list[str]:
    store = context.store
    if given is None:
        return all_hosts(store)
    snapshot = read_snapshot(store, _host(given))
    if not (snapshot.is_known or snapshot.version or snapshot.sources.strays):
        remedy = "waypost status lists the hosts."
        raise Refused(snapshot.host, f"It is not in {store.location}.", remedy)
    return [snapshot.host]


def _statuses(
    context: BuildContext, hosts: list[str], errors: dict[str, str], *, detailed: bool
) -> list[HostStatus]:
    """One host's failure goes into `errors`, and hides no other host."""

    def status(host: str) -> HostStatus:
        try:
            snapshot = read_snapshot(context.store, host)
            return host_status(context.store, snapshot, context.now(), reports=detailed)
        except StoreError as error:
            errors.setdefault(host, str(error))
            return HostStatus(host)

    with ThreadPoolExecutor(16) as pool:
        return list(pool.map(status, hosts))
