"""`check` and `publish`: build everything first, so that a refusal uploads nothing."""

from dataclasses import dataclass, replace

from waypost.build.commits import commit_settings, still_fits, with_outcome, within_index
from waypost.build.desk import Desk
from waypost.build.inputs import File, Manifest, digest_of
from waypost.build.publish.placing import upload_manifest, upload_settings
from waypost.build.publish.uploads import Uploads
from waypost.build.rules import rule_on
from waypost.build.section.building import Order, Outcome, build_section
from waypost.build.sync import sync_section
from waypost.build.workshop import Workshop
from waypost.digests import digest_text
from waypost.policy import Policy
from waypost.reports import Report
from waypost.state.backlog import current, is_held, jobs, settings_are_due
from waypost.state.model import State
from waypost.state.snapshots import Snapshot


@dataclass(frozen=True, slots=True)
class Plan:
    reports: list[Report]
    policy: Policy | None
    work: list[tuple[Manifest, Outcome]]

    @property
    def is_refused(self) -> bool:
        return any(report.refusal for report in self.reports)


@dataclass(frozen=True, slots=True)
class Published:
    reports: list[Report]
    release: int | None = None  # None if nothing went live
    # Sections for which a newer upload arrived before ours went live.
    superseded: tuple[str, ...] = ()


def check(shop: Workshop, host: str, uploads: Uploads, *, force: bool, strict: bool) -> Published:
    """The shop's store must discard writes."""
    desk = Desk(shop, host)
    plan = _plan(desk, uploads, force, strict)
    reports = list(plan.reports)
    for name, section in sorted(desk.snapshot.state.live.sections.items()):
        policy = plan.policy if uploads.settings else None
        if policy and name not in uploads.sections and section.basis != policy.basis:
            reports.append(build_section(shop, Order(host, name, policy, section), None).report)
    return Published(reports)


def publish(shop: Workshop, host: str, uploads: Uploads, *, force: bool, strict: bool) -> Published:
    others: list[Report] = []
    desk = Desk(replace(shop, on_report=lambda report, _: others.append(report)), host)
    plan = _plan(desk, uploads, force, strict)
    if plan.is_refused:
        return Published(plan.reports)
    ours = {
        name: (text, upload_settings(desk, name, text)) for name, text in uploads.settings.items()
    }
    reports = []
    if ours:
        desk.refresh()
        reports = [commit_settings(desk, force=force, ours=ours) or plan.reports[0]]
        if reports[0].refusal:
            return Published(reports)
    superseded = []
    for manifest, outcome in plan.work:
        version = upload_manifest(desk, manifest, outcome)
        report = _commit(desk, manifest, outcome, version)
        reports.append(report or outcome.report)
        superseded += [] if report else [outcome.order.name]
    others.clear()
    for job in jobs(desk.snapshot) if ours else ():
        if not job.is_upload:
            sync_section(desk, job.section)
    return Published(reports + others, desk.snapshot.state.live.number, tuple(superseded))


def _plan(desk: Desk, uploads: Uploads, force: bool, strict: bool) -> Plan:
    shop, snapshot = desk.shop, desk.snapshot
    state, policy = snapshot.state, snapshot.state.policy
    reports = []
    if uploads.settings or policy is None or settings_are_due(snapshot):
        is_ours = bool(uploads.settings)
        ruling = rule_on(
            shop.store,
            snapshot,
            uploads.settings,
            force=force and is_ours,
            strict=strict and is_ours,
        )
        if is_ours or (policy is None and ruling.settings is None):
            reports.append(ruling.report)
            policy = None
        policy = ruling.settings.policy if ruling.settings else policy
    work = []
    for name, files in uploads.sections.items() if policy else ():
        manifest = Manifest(
            files[0].name if len(files) == 1 else name, files, _digest(files), shop.now()
        )
        order = Order(
            desk.host, name, policy or Policy(), state.live.sections.get(name), force, strict
        )
        outcome = within_index(desk, state, build_section(shop, order, manifest))
        if outcome.section:
            sections = {**state.live.sections, name: outcome.section}
            state = replace(state, live=replace(state.live, sections=sections))
        work.append((manifest, outcome))
        reports.append(outcome.report)
    return Plan(reports, policy, work)


def _digest(files: list[File]) -> str:
    digests = []
    for file in files:
        with file.open() as stream:
            digests.append(digest_of(stream))
    return digests[0] if len(digests) == 1 else digest_text(*digests)


def _commit(desk: Desk, manifest: Manifest, outcome: Outcome, version: str) -> Report | None:
    """Swap our build in, over any refusal of the same upload. None if it is superseded."""
    name, result = outcome.order.name, None

    def change(snapshot: Snapshot) -> State | None:
        nonlocal outcome, result
        state, result = snapshot.state, None
        items = snapshot.sources.sections.get(name, ())
        if state.policy is None or [item.version for item in items] != [version]:
            return None
        if not still_fits(outcome, state, desk.shop.now()):
            seen = current(snapshot, name)
            if seen and not seen.refusal and not is_held(state, name):
                # A request or the builder saw the upload, and was quicker.
                result = outcome.report
                return None
            order = replace(outcome.order, policy=state.policy, live=state.live.sections.get(name))
            outcome = build_section(desk.shop, order, manifest)
        final = within_index(desk, state, outcome)
        result = final.report
        return with_outcome(desk, snapshot, final, from_source=True, is_upload=True)

    desk.refresh()
    commit_settings(desk)
    desk.update(change)
    return result
