"""Build everything that `publish` is given before uploading any of it."""

from dataclasses import dataclass, field, replace
from typing import Any

from waypost.build.commits import within_index
from waypost.build.desk import Desk
from waypost.build.inputs import File, Manifest, digest_of
from waypost.build.publish.uploads import Uploads
from waypost.build.rules import rule_on
from waypost.build.section.building import Outcome, build_section
from waypost.build.work import order_for, perform
from waypost.digests import digest_text
from waypost.reports import Report
from waypost.state.backlog import jobs, settings_are_due
from waypost.state.snapshots import Snapshot
from waypost.stores.dry import DryStore


@dataclass(slots=True)
class Plan:
    # As the host would be, with what is planned so far.
    snapshot: Snapshot
    reports: list[Report] = field(default_factory=list)
    work: list[tuple[Manifest, Outcome]] = field(default_factory=list)
    # What new settings would do to the other sections, where that could be a refusal.
    effects: list[Report] = field(default_factory=list)

    @property
    def is_refused(self) -> bool:
        return any(report.refusal for report in (*self.reports, *self.effects))

    def assume(self, **live: Any) -> None:
        state = self.snapshot.state
        self.snapshot = replace(
            self.snapshot, state=replace(state, live=replace(state.live, **live))
        )


def make_plan(desk: Desk, uploads: Uploads, *, force: bool, strict: bool) -> Plan:
    shop, plan, before = desk.shop, Plan(desk.snapshot), desk.snapshot.state.policy
    given = uploads.settings
    if given or before is None or settings_are_due(desk.snapshot):
        ruling = rule_on(
            shop.store,
            desk.snapshot,
            given,
            force=force and bool(given),
            strict=strict and bool(given),
        )
        # Someone else's refused settings stop us only if there are no others to build with.
        if given or not (before or ruling.settings):
            plan.reports.append(ruling.report)
        if plan.is_refused:
            return plan
        plan.assume(settings=ruling.settings or desk.snapshot.state.live.settings)
    for name, files in uploads.sections.items():
        title = files[0].name if len(files) == 1 else name
        manifest = Manifest(title, files, _digest(files), shop.now())
        order = replace(order_for(plan.snapshot, name, force=force), strict=strict)
        state = plan.snapshot.state
        outcome = within_index(desk, state, build_section(shop, order, manifest))
        if outcome.section:
            plan.assume(sections={**state.live.sections, name: outcome.section})
        plan.work.append((manifest, outcome))
        plan.reports.append(outcome.report)
    after = plan.snapshot.state.policy
    # Under another scheme, every full URL in the other manifests is foreign.
    if before and after and before.scheme != after.scheme and not force:
        plan.effects = effects_of(desk, plan, uploads)
    return plan


def effects_of(desk: Desk, plan: Plan, uploads: Uploads) -> list[Report]:
    """Select the host's other sections under the new settings, writing nothing."""
    shop = replace(desk.shop, store=DryStore(desk.shop.store))
    due = [job for job in jobs(plan.snapshot) if job.section not in uploads.sections]
    outcomes = (
        perform(shop, plan.snapshot, job, force=False)
        for job in due
        if uploads.settings and not job.is_upload
    )
    return [outcome.report for outcome in outcomes if outcome]


def _digest(files: list[File]) -> str:
    digests = []
    for file in files:
        with file.open() as stream:
            digests.append(digest_of(stream))
    return digests[0] if len(digests) == 1 else digest_text(*digests)
