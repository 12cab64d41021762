"""Bring a host's release up to date with its sources."""

from dataclasses import replace

from waypost.errors import Conflict, Refusal, Refused, StoreError
from waypost.keys import is_own_export, is_parts
from waypost.limits import INLINE_CEILING, INLINE_SECONDS
from waypost.manifests.manifest import stored_manifest
from waypost.releases.commit import commit_settings, still_fits, with_result, within_index
from waypost.releases.leases import MAX_CRASHES, Lease, with_attempt
from waypost.releases.updater import StateUpdater
from waypost.reports import Report
from waypost.sections.builder import SectionResult, SectionSpec, build_section
from waypost.sections.context import BuildContext
from waypost.sections.guards import TooLarge, check_size
from waypost.settings.policy import Policy
from waypost.state.jobs import Job, fits_inline, job_for, jobs
from waypost.state.model import Attempt, State
from waypost.state.snapshots import Snapshot, only_one, version_of

# Sources that change faster than they can be built are left to the next event or sweep.
_ROUNDS = 10


class _OutOfTime(Exception):
    pass


def sync_host(context: BuildContext, host: str, *, force: bool = False) -> Snapshot:
    updater = StateUpdater(context, host)
    commit_settings(updater, force=force)
    for job in jobs(updater.snapshot, again=force):
        sync_section(updater, job.section, force=force)
    return updater.snapshot


def reapply_rules(updater: StateUpdater) -> None:
    """Bring the live sections under the live rules, and leave new uploads to others."""
    for job in jobs(updater.snapshot):
        if not job.is_upload:
            sync_section(updater, job.section)


def sync_for_request(context: BuildContext, snapshot: Snapshot, *, manifests: bool) -> Snapshot:
    """Do what can be done while a crawler waits."""
    deadline = context.clock() + INLINE_SECONDS

    def watch_the_time(stage: str, done: int, total: int) -> None:
        if context.clock() > deadline:
            raise _OutOfTime

    hurried = replace(context, role="request", ceiling=INLINE_CEILING, progress=watch_the_time)
    updater = StateUpdater(hurried, snapshot.host, snapshot)
    commit_settings(updater)
    for job in jobs(updater.snapshot) if manifests else ():
        if context.clock() < deadline and fits_inline(updater.snapshot, job, context.now()):
            sync_section(updater, job.section, wait_until=deadline)
    return updater.snapshot


def sync_section(
    updater: StateUpdater, name: str, *, force: bool = False, wait_until: float = 0
) -> None:
    lease = Lease(updater, name)
    again = force
    try:
        for _ in range(_ROUNDS):
            job = job_for(updater.snapshot, name, again=again)
            claim = lease.claim(job, again=again) if job else "left"
            if job is None or claim == "left":
                break
            if claim == "busy" and not _wait_for_lease(updater, name, wait_until):
                break
            if claim == "deadly":
                _refuse_after_crashes(updater, job)
            if claim == "ours" and _attempt(updater, lease, job, force=force, again=again):
                again = False
        lease.give_up()
    except (_OutOfTime, TooLarge):
        lease.expire()
    except (StoreError, KeyboardInterrupt):
        lease.abandon()
        raise
    except Exception:
        # Running out of memory, or a fault of ours: it counts towards the three deaths.
        lease.expire()
        raise


def _wait_for_lease(updater: StateUpdater, name: str, request_deadline: float) -> bool:
    """Wait for another's attempt. False if that is alive and not worth more waiting."""
    context, theirs = updater.context, updater.snapshot.state.attempts[name]
    until = float(theirs.expires)
    if context.role == "request":
        # With a release to serve meanwhile there is no reason to keep a crawler waiting.
        if not theirs.inline or updater.snapshot.state.live.pages:
            return False
        until = min(until, request_deadline)
    while context.clock() < until:
        context.sleep(0.25 if theirs.inline else 2)
        now = updater.refresh().state.attempts.get(name)
        if now != theirs:
            return now is None or now.id != theirs.id or now.expires < theirs.expires
    return context.role != "request"


def _attempt(updater: StateUpdater, lease: Lease, job: Job, *, force: bool, again: bool) -> bool:
    """Build and swap. True if a build's outcome went in."""
    context, name, began = updater.context, job.section, updater.context.clock()
    version = version_of(updater.snapshot.sources.sections.get(name, ()))
    known = updater.snapshot.state.seen.get(name)
    try:
        with lease.kept_alive():
            result = perform(context, updater.snapshot, job, force=force)
    except Conflict:
        updater.refresh()
        return False
    final = result

    def change(snapshot: Snapshot) -> State | None:
        nonlocal final
        due = job_for(snapshot, name, again=again)
        items = snapshot.sources.sections.get(name, ())
        if due is None or due.from_source != job.from_source or version_of(items) != version:
            return None
        state = snapshot.state
        if result is None:
            if known is None or state.seen.get(name) != known:
                return None
            return replace(state, seen={**state.seen, name: replace(known, version=version)})
        if not still_fits(result, state, context.now()):
            return None
        final = within_index(updater, state, result)
        if final.section is None and not job.from_source:
            return _stop_trying(state, job)
        return with_result(
            updater, snapshot, final, from_source=job.from_source, is_upload=due.is_upload
        )

    updater.refresh()
    if not updater.update(change) or final is None:
        return False
    context.on_report(final.report, context.clock() - began)
    return True


def _refuse_after_crashes(updater: StateUpdater, job: Job) -> None:
    name = job.section
    items = updater.snapshot.sources.sections.get(name, ())
    refusal = Refusal(
        items[0].name if items else name,
        None,
        f"Building it stopped the builder {MAX_CRASHES} times, most likely for memory or time.",
        "Split it into sections, or run waypost publish on a bigger machine.",
    )
    report = Report(updater.host, name, refusal=refusal)

    def change(snapshot: Snapshot) -> State | None:
        if job_for(snapshot, name) != job:
            return None
        if not job.from_source:
            return _stop_trying(snapshot.state, job)
        result = SectionResult(spec_for(snapshot, name), report, updater.context.now())
        return with_result(updater, snapshot, result, from_source=True, is_upload=True)

    if updater.update(change):
        updater.context.on_report(report, 0)


def _stop_trying(state: State, job: Job) -> State:
    """There is no upload to refuse, so the section stays overdue until it is published."""
    return with_attempt(state, job.section, Attempt("", job.target, 0, deaths=MAX_CRASHES))


def spec_for(snapshot: Snapshot, name: str, *, force: bool = False) -> SectionSpec:
    state, seen = snapshot.state, snapshot.state.seen.get(name)
    live = state.live.sections.get(name)
    return SectionSpec(
        snapshot.host, name, state.policy or Policy(), live, seen.at if seen else 0, force
    )


def perform(
    context: BuildContext, snapshot: Snapshot, job: Job, *, force: bool
) -> SectionResult | None:
    """None if the manifest holds what was last seen, which leaves a rollback in force."""
    host, name = snapshot.host, job.section
    spec = spec_for(snapshot, name, force=force)
    if not job.from_source:
        return build_section(context, spec, None)
    items, seen = snapshot.sources.sections[name], snapshot.state.seen.get(name)
    # An export's files may have been deleted or half replaced since its .parts was written.
    # New rules are then applied to what was built from them.
    is_wary = is_parts(items[0].key) and not job.is_upload and not force
    try:
        item = only_one(items)
        check_size(item.name, context.ceiling, size=item.size)
        with stored_manifest(context.store, host, item) as manifest:
            is_same = seen is not None and seen.digest == manifest.digest
            if job.is_upload and is_same and seen and not seen.refusal:
                return None
            if not is_wary or is_same or is_own_export(manifest.files[0].name, host):
                return build_section(context, spec, manifest)
    except Refused as error:
        if isinstance(error, TooLarge) and context.role == "request":
            raise
        if not is_wary:
            return SectionResult(spec, Report(host, name, refusal=error.refusal), context.now())
    return build_section(context, spec, None)
