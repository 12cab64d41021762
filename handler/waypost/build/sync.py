"""Bring a host's release up to date with its sources."""

from dataclasses import replace

from waypost.build.attempts import MAX_DEATHS, Lease, with_attempt
from waypost.build.commits import commit_settings, still_fits, with_outcome, within_index
from waypost.build.desk import Desk
from waypost.build.guards import TooLarge
from waypost.build.section.building import Outcome
from waypost.build.work import order_for, perform
from waypost.build.workshop import Workshop
from waypost.errors import Conflict, Refusal, StoreError
from waypost.limits import INLINE_CEILING, INLINE_SECONDS
from waypost.reports import Report
from waypost.sources import version_of
from waypost.state.backlog import Job, job_for, jobs, suits_a_request
from waypost.state.model import Attempt, State
from waypost.state.snapshots import Snapshot

# Sources that change faster than they can be built are left to the next event or sweep.
_ROUNDS = 10


class _OutOfTime(Exception):
    pass


def sync_host(shop: Workshop, host: str, *, force: bool = False) -> Snapshot:
    desk = Desk(shop, host)
    commit_settings(desk, force=force)
    for job in jobs(desk.snapshot, again=force):
        sync_section(desk, job.section, force=force)
    return desk.snapshot


def select_again(desk: Desk) -> None:
    """Bring the live sections under the live rules, and leave new uploads to others."""
    for job in jobs(desk.snapshot):
        if not job.is_upload:
            sync_section(desk, job.section)


def sync_for_request(shop: Workshop, snapshot: Snapshot, *, manifests: bool) -> Snapshot:
    """Do what can be done while a crawler waits."""
    deadline = shop.clock() + INLINE_SECONDS

    def watch_the_time(stage: str, done: int, total: int) -> None:
        if shop.clock() > deadline:
            raise _OutOfTime

    hurried = replace(shop, role="request", ceiling=INLINE_CEILING, progress=watch_the_time)
    desk = Desk(hurried, snapshot.host, snapshot)
    commit_settings(desk)
    for job in jobs(desk.snapshot) if manifests else ():
        if shop.clock() < deadline and suits_a_request(desk.snapshot, job, shop.now()):
            sync_section(desk, job.section, wait_until=deadline)
    return desk.snapshot


def sync_section(desk: Desk, name: str, *, force: bool = False, wait_until: float = 0) -> None:
    lease = Lease(desk, name)
    again = force
    try:
        for _ in range(_ROUNDS):
            job = job_for(desk.snapshot, name, again=again)
            claim = lease.claim(job, again=again) if job else "left"
            if job is None or claim == "left":
                break
            if claim == "busy" and not _outwait(desk, name, wait_until):
                break
            if claim == "deadly":
                _refuse_killer(desk, job)
            if claim == "ours" and _attempt(desk, lease, job, force=force, again=again):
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


def _outwait(desk: Desk, name: str, request_deadline: float) -> bool:
    """Wait for another's attempt. False if that is alive and not worth more waiting."""
    shop, theirs = desk.shop, desk.snapshot.state.attempts[name]
    until = float(theirs.expires)
    if shop.role == "request":
        # With a release to serve meanwhile there is no reason to keep a crawler waiting.
        if not theirs.inline or desk.snapshot.state.live.pages:
            return False
        until = min(until, request_deadline)
    while shop.clock() < until:
        shop.sleep(0.25 if theirs.inline else 2)
        now = desk.refresh().state.attempts.get(name)
        if now != theirs:
            return now is None or now.id != theirs.id or now.expires < theirs.expires
    return shop.role != "request"


def _attempt(desk: Desk, lease: Lease, job: Job, *, force: bool, again: bool) -> bool:
    """Build and swap. True if a build's outcome went in."""
    shop, name, began = desk.shop, job.section, desk.shop.clock()
    version = version_of(desk.snapshot.sources.sections.get(name, ()))
    known = desk.snapshot.state.seen.get(name)
    try:
        with lease.kept_alive():
            outcome = perform(shop, desk.snapshot, job, force=force)
    except Conflict:
        desk.refresh()
        return False
    final = outcome

    def change(snapshot: Snapshot) -> State | None:
        nonlocal final
        due = job_for(snapshot, name, again=again)
        items = snapshot.sources.sections.get(name, ())
        if due is None or due.from_source != job.from_source or version_of(items) != version:
            return None
        state = snapshot.state
        if outcome is None:
            if known is None or state.seen.get(name) != known:
                return None
            return replace(state, seen={**state.seen, name: replace(known, version=version)})
        if not still_fits(outcome, state, shop.now()):
            return None
        final = within_index(desk, state, outcome)
        if final.section is None and not job.from_source:
            return _stop_trying(state, job)
        return with_outcome(
            desk, snapshot, final, from_source=job.from_source, is_upload=due.is_upload
        )

    desk.refresh()
    if not desk.update(change) or final is None:
        return False
    shop.on_report(final.report, shop.clock() - began)
    return True


def _refuse_killer(desk: Desk, job: Job) -> None:
    name = job.section
    items = desk.snapshot.sources.sections.get(name, ())
    refusal = Refusal(
        items[0].name if items else name,
        None,
        f"Building it stopped the builder {MAX_DEATHS} times, most likely for memory or time.",
        "Split it into sections, or run waypost publish on a bigger machine.",
    )
    report = Report(desk.host, name, refusal=refusal)

    def change(snapshot: Snapshot) -> State | None:
        if job_for(snapshot, name) != job:
            return None
        if not job.from_source:
            return _stop_trying(snapshot.state, job)
        outcome = Outcome(order_for(snapshot, name), report, desk.shop.now())
        return with_outcome(desk, snapshot, outcome, from_source=True, is_upload=True)

    if desk.update(change):
        desk.shop.on_report(report, 0)


def _stop_trying(state: State, job: Job) -> State:
    """There is no upload to refuse, so the section stays overdue until it is published."""
    return with_attempt(state, job.section, Attempt("", job.target, 0, deaths=MAX_DEATHS))
