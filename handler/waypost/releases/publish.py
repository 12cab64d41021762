"""`check` and `publish`: build everything first, then upload it, then make it live."""

from dataclasses import dataclass, field, replace
from typing import Any

from waypost.manifests.local import LocalInputs
from waypost.manifests.manifest import Manifest
from waypost.releases.commit import (
    commit_sections,
    commit_settings,
    within_index,
)
from waypost.releases.settings import check_settings
from waypost.releases.sources import upload_manifest, upload_settings
from waypost.releases.sync import reapply_rules, run_job, spec_for
from waypost.releases.updater import StateUpdater
from waypost.reports import Report
from waypost.sections.builder import SectionResult, build_section
from waypost.sections.context import BuildContext
from waypost.state.jobs import current, differs_from_source, jobs, settings_are_due
from waypost.state.snapshots import Snapshot
from waypost.stores.dry import DryStore


@dataclass(slots=True)
class Plan:
    # As the host would be, with what is planned so far.
    snapshot: Snapshot
    reports: list[Report] = field(default_factory=list)
    work: list[tuple[Manifest, SectionResult]] = field(default_factory=list)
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


def make_plan(updater: StateUpdater, inputs: LocalInputs, *, force: bool, strict: bool) -> Plan:
    context, plan, before = updater.context, Plan(updater.snapshot), updater.snapshot.state.policy
    given = inputs.settings
    if given or before is None or settings_are_due(updater.snapshot):
        checked = check_settings(
            context.store,
            updater.snapshot,
            given,
            force=force and bool(given),
            strict=strict and bool(given),
        )
        # Someone else's refused settings stop us only if there are no others to build with.
        if given or not (before or checked.settings):
            plan.reports.append(checked.report)
        if plan.is_refused:
            return plan
        plan.assume(settings=checked.settings or updater.snapshot.state.live.settings)
    for name, files in inputs.sections.items():
        title = files[0].name if len(files) == 1 else name
        manifest = Manifest(title, files, context.now())
        spec = replace(spec_for(plan.snapshot, name, force=force), strict=strict)
        state = plan.snapshot.state
        (result,) = within_index(updater, state, [build_section(context, spec, manifest)])
        if result.section:
            plan.assume(sections={**state.live.sections, name: result.section})
        plan.work.append((manifest, result))
        plan.reports.append(result.report)
    after = plan.snapshot.state.policy
    # Under another scheme, every full URL in the other manifests is foreign.
    if before and after and before.scheme != after.scheme and not force:
        plan.effects = effects_of(updater, plan, inputs)
    return plan


def effects_of(updater: StateUpdater, plan: Plan, inputs: LocalInputs) -> list[Report]:
    """Select the host's other sections under the new settings, writing nothing."""
    context = replace(updater.context, store=DryStore(updater.context.store))
    due = [job for job in jobs(plan.snapshot) if job.section not in inputs.sections]
    results = (
        run_job(context, plan.snapshot, job, force=False)
        for job in due
        if inputs.settings and not job.is_upload
    )
    return [result.report for result in results]


@dataclass(frozen=True, slots=True)
class PublishResult:
    """The names of these fields are public: they appear in --json."""

    ok: bool = field(init=False)
    host: str
    reports: list[Report]
    release: int | None = None  # None if nothing went live
    # Sections for which a newer upload arrived before ours went live.
    superseded: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "ok", not any(report.refusal for report in self.reports))


def check(
    context: BuildContext, host: str, inputs: LocalInputs, *, force: bool, strict: bool
) -> PublishResult:
    """The context's store must discard writes."""
    updater = StateUpdater(context, host)
    plan = make_plan(updater, inputs, force=force, strict=strict)
    effects = plan.effects or effects_of(updater, plan, inputs)
    # With --force, such a section keeps its paths under the new scheme.
    return PublishResult(
        host, plan.reports + [each for each in effects if not (force and each.refusal)]
    )


def publish(
    context: BuildContext, host: str, inputs: LocalInputs, *, force: bool, strict: bool
) -> PublishResult:
    others: list[Report] = []
    updater = StateUpdater(
        replace(context, on_report=lambda report, _: others.append(report)), host
    )
    plan = make_plan(updater, inputs, force=force, strict=strict)
    if plan.is_refused:
        return PublishResult(host, plan.reports + plan.effects)
    ours = {
        name: (text, upload_settings(updater, name, text)) for name, text in inputs.settings.items()
    }
    reports = []
    if ours:
        updater.refresh()
        reports = [commit_settings(updater, force=force, ours=ours) or plan.reports[0]]
        if reports[0].refusal:
            return PublishResult(host, reports)
    superseded = []
    for manifest, result in plan.work:
        version = upload_manifest(updater, manifest, result)
        report = _commit(updater, manifest, result, version)
        reports.append(report or result.report)
        superseded += [] if report else [result.spec.name]
    others.clear()
    if ours:
        reapply_rules(updater)
    reports += [each for each in others if not (force and each.refusal)]
    return PublishResult(host, reports, updater.snapshot.state.live.number, tuple(superseded))


def _commit(
    updater: StateUpdater, manifest: Manifest, result: SectionResult, version: str
) -> Report | None:
    """Swap our build in, or build again if the host has moved on. None if it is superseded."""
    spec = result.spec
    updater.refresh()
    commit_settings(updater)
    while True:
        items = updater.snapshot.sources.of(spec.name)
        if updater.snapshot.policy is None or [item.version for item in items] != [version]:
            return None
        for committed in commit_sections(updater, [replace(result, source=items)]):
            return committed.report
        snapshot = updater.snapshot
        seen = current(snapshot, spec.name)
        if seen and not seen.refusal and not differs_from_source(snapshot.state, spec.name):
            # A request or the builder saw the upload, and was quicker.
            return result.report
        if snapshot.sources.of(spec.name) == items:
            spec = replace(spec_for(snapshot, spec.name, force=spec.force), strict=spec.strict)
            result = build_section(updater.context, spec, manifest)
