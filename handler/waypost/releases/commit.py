"""Put finished work into the state."""

from collections.abc import Mapping
from dataclasses import replace

from waypost.errors import Refused
from waypost.limits import GRACE_SECONDS
from waypost.releases.leases import with_attempt
from waypost.releases.settings import SettingsResult, check_settings
from waypost.releases.updater import StateUpdater
from waypost.reports import Report
from waypost.sections.builder import SectionResult
from waypost.sections.guards import check_index
from waypost.sections.writer import ObjectWriter
from waypost.sitemaps.diff import Change
from waypost.state.jobs import deleted_sections, light_work_is_due, settings_are_due
from waypost.state.model import SETTINGS, SourceResult, State
from waypost.state.releases import release
from waypost.state.snapshots import Snapshot, version_of


def commit_settings(
    updater: StateUpdater, *, force: bool = False, ours: Mapping[str, tuple[str, str]] | None = None
) -> Report | None:
    """Do the work that reads no manifest: settings, and sections whose manifest is deleted.

    `ours` gives the text and version of each file that `publish` has just uploaded.
    """
    context, began = updater.context, updater.context.clock()
    checked: SettingsResult | None = None

    def change(snapshot: Snapshot) -> State | None:
        nonlocal checked
        checked, state = None, snapshot.state
        given = {
            name: text
            for name, (text, version) in (ours or {}).items()
            if [item.version for item in snapshot.sources.settings.get(name, ())] == [version]
        }
        # One publisher's --force must not wave through what another uploaded since.
        forced = force and len(given) == len(ours or {})
        seen = state.seen.get(SETTINGS)
        is_retry = forced and snapshot.is_known and seen and seen.refusal
        if given or is_retry or settings_are_due(snapshot):
            checked = check_settings(context.store, snapshot, given, force=forced)
            state = _with_settings(updater, snapshot, checked)
        elif not light_work_is_due(snapshot):
            return None
        return without_sections(updater, state, deleted_sections(snapshot), "delete")

    if not updater.update(change) or checked is None:
        return None
    if checked.report.files:
        context.on_report(checked.report, context.clock() - began)
    return checked.report


def _with_settings(updater: StateUpdater, snapshot: Snapshot, checked: SettingsResult) -> State:
    state, report = snapshot.state, checked.report
    key = ObjectWriter(updater.context, updater.host).put_report(report) if report.warnings else ""
    version = version_of(snapshot.sources.settings_items)
    seen = SourceResult(version, updater.context.now(), refusal=report.refusal, report=key)
    state = replace(state, seen={**state.seen, SETTINGS: seen})
    if checked.settings is None:
        return state
    before = state.live.settings
    return release(
        replace(state, accepted=checked.accepted or {}),
        updater.info("upload"),
        replace(checked.settings, report=key),
        state.live.sections,
        {},
        amend=before is not None and before.files == checked.settings.files,
    )


def without_sections(updater: StateUpdater, state: State, names: set[str], cause: str) -> State:
    live = state.live
    state = replace(
        state,
        seen={name: each for name, each in state.seen.items() if name not in names},
        attempts={name: each for name, each in state.attempts.items() if name not in names},
    )
    changes = {name: Change(removed=live.sections[name].urls) for name in names & {*live.sections}}
    if not changes:
        return state
    kept = {name: each for name, each in live.sections.items() if name not in names}
    return release(state, updater.info(cause), live.settings, kept, changes)


def still_fits(result: SectionResult, state: State, now: int) -> bool:
    """Whether work done on an earlier state is still right for this one."""
    spec = result.spec
    return (
        state.policy is not None
        and state.policy.basis == spec.policy.basis
        # Pages are inherited from the live section, and only those are safe from pruning.
        and state.live.sections.get(spec.name) == spec.live
        and now - result.at < GRACE_SECONDS // 2
    )


def within_index(updater: StateUpdater, state: State, result: SectionResult) -> SectionResult:
    """The outcome, or a refusal if the host's pages would then overfill the index."""
    spec = result.spec
    if result.section is None:
        return result
    sections = {**state.live.sections, spec.name: result.section}
    pages = {name: section.pages for name, section in sections.items()}
    file = result.report.files[0].name if result.report.files else spec.name
    try:
        check_index(file, spec.policy.origin(spec.host), pages, updater.context.index_limits)
    except Refused as error:
        report = replace(result.report, refusal=error.refusal)
        return replace(result, report=report, section=None, report_key="")
    return result


def with_result(
    updater: StateUpdater,
    snapshot: Snapshot,
    result: SectionResult,
    *,
    from_source: bool,
    is_upload: bool,
) -> State:
    name, report, section = result.spec.name, result.report, result.section
    state = with_attempt(snapshot.state, name, None)
    live = state.live
    if from_source:
        seen = SourceResult(
            version_of(snapshot.sources.sections[name]),
            updater.context.now(),
            result.digest,
            (state.policy or result.spec.policy).digest,
            report.refusal,
            result.report_key,
        )
        state = replace(state, seen={**state.seen, name: seen})
    if section is None:
        return state
    before = live.sections.get(name)
    # What new rules do to a section belongs to the release that brought the rules.
    is_same = before is not None and (not is_upload or before.content == section.content)
    return release(
        state,
        updater.info("upload"),
        live.settings,
        {**live.sections, name: section},
        {name: Change(report.added, report.changed, report.removed)},
        amend=state.is_placeholder or is_same,
    )
