"""Put finished work into the state."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from waypost.errors import Refused
from waypost.limits import GRACE_SECONDS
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
    key = (
        ObjectWriter(updater.context, updater.host).put_report(report)
        if report.warnings or report.cautions
        else ""
    )
    version = version_of(snapshot.sources.of(SETTINGS))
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
        amend=before is not None and replace(before, report="") == checked.settings,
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


def commit_sections(updater: StateUpdater, results: Sequence[SectionResult]) -> list[SectionResult]:
    """Swap in, together, the results that still fit the state. Returns them as they went in."""
    committed: list[SectionResult] = []

    def change(snapshot: Snapshot) -> State | None:
        nonlocal committed
        fitting = [each for each in results if _still_fits(each, snapshot, updater.context.now())]
        committed = within_index(updater, snapshot.state, fitting)
        return _with_results(updater, snapshot.state, committed) if committed else None

    updater.update(change)
    return committed


def _still_fits(result: SectionResult, snapshot: Snapshot, now: int) -> bool:
    """Whether work done on an earlier snapshot is still right for this one."""
    spec, state = result.spec, snapshot.state
    seen = state.seen.get(spec.name)
    return (
        state.policy is not None
        and state.policy.basis == spec.policy.basis
        # Pages are inherited from the live section, and only those are safe from pruning.
        and state.live.sections.get(spec.name) == spec.live
        and now - result.at < GRACE_SECONDS // 2
        and (
            result.source is None
            or version_of(result.source) == version_of(snapshot.sources.of(spec.name))
        )
        # The builder may have refused an upload that `publish` was told to force.
        and (seen == spec.seen or bool(result.section and seen and seen.refusal))
    )


def within_index(
    updater: StateUpdater, state: State, results: Sequence[SectionResult]
) -> list[SectionResult]:
    """The results, with a refusal in place of each whose pages would overfill the index."""
    pages = {name: section.pages for name, section in state.live.sections.items()}

    def admit(some: Sequence[SectionResult]) -> list[SectionResult]:
        spec, report = some[0].spec, some[0].report
        more = {each.spec.name: each.section.pages for each in some if each.section}
        file = report.files[0].name if report.files else spec.name
        try:
            if more:
                origin = spec.policy.origin(spec.host)
                check_index(file, origin, pages | more, updater.context.index_limits)
        except Refused as error:
            if len(some) > 1:
                return [admitted for each in some for admitted in admit([each])]
            report = replace(report, refusal=error.refusal)
            return [replace(some[0], report=report, section=None, report_key="")]
        pages.update(more)
        return list(some)

    return admit(results) if results else []


def _with_results(updater: StateUpdater, state: State, results: Sequence[SectionResult]) -> State:
    seen, attempts = dict(state.seen), dict(state.attempts)
    for result in results:
        name, attempt = result.spec.name, attempts.pop(result.spec.name, None)
        if result.source is not None:
            seen[name] = SourceResult(
                version_of(result.source),
                updater.context.now(),
                result.digest,
                (state.policy or result.spec.policy).digest,
                result.report.refusal,
                result.report_key,
            )
        elif result.section is None and attempt:
            # There is no upload to refuse, so this is what keeps it from being tried for ever.
            attempts[name] = attempt.stopped()
    state = replace(state, seen=seen, attempts=attempts)
    # What new rules do to a section belongs to the release that brought the rules.
    for amend in (True, False):
        some = [each for each in results if each.section and _amends(each) == amend]
        if some:
            sections = {each.spec.name: each.section for each in some if each.section}
            state = release(
                state,
                updater.info("upload"),
                state.live.settings,
                {**state.live.sections, **sections},
                {each.spec.name: each.report.change for each in some},
                amend=amend or state.is_placeholder,
            )
    return state


def _amends(result: SectionResult) -> bool:
    before, after = result.spec.live, result.section
    return bool(before and after and (not result.is_upload or before.content == after.content))
