"""Put finished work into the state."""

from collections.abc import Mapping
from dataclasses import replace

from waypost.build.attempts import with_attempt
from waypost.build.desk import Desk
from waypost.build.guards import check_index
from waypost.build.objects import Outbox
from waypost.build.rules import Ruling, rule_on
from waypost.build.section.building import Outcome
from waypost.errors import Refused
from waypost.limits import GRACE_SECONDS
from waypost.reports import Report
from waypost.sitemaps.changes import Change
from waypost.sources import version_of
from waypost.state.backlog import deleted_sections, light_work_is_due, settings_are_due
from waypost.state.model import SETTINGS, Seen, State
from waypost.state.releases import release
from waypost.state.snapshots import Snapshot


def commit_settings(
    desk: Desk, *, force: bool = False, ours: Mapping[str, tuple[str, str]] | None = None
) -> Report | None:
    """Do the work that reads no manifest: settings, and sections whose manifest is deleted.

    `ours` gives the text and version of each file that `publish` has just uploaded.
    """
    shop, began = desk.shop, desk.shop.clock()
    ruling: Ruling | None = None

    def change(snapshot: Snapshot) -> State | None:
        nonlocal ruling
        ruling, state = None, snapshot.state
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
            ruling = rule_on(shop.store, snapshot, given, force=forced)
            state = _with_settings(desk, snapshot, ruling)
        elif not light_work_is_due(snapshot):
            return None
        return without_sections(desk, state, deleted_sections(snapshot), "delete")

    if not desk.update(change) or ruling is None:
        return None
    if ruling.report.files:
        shop.on_report(ruling.report, shop.clock() - began)
    return ruling.report


def _with_settings(desk: Desk, snapshot: Snapshot, ruling: Ruling) -> State:
    state, report = snapshot.state, ruling.report
    key = Outbox(desk.shop, desk.host).put_report(report) if report.warnings else ""
    version = version_of(snapshot.sources.settings_items)
    seen = Seen(version, desk.shop.now(), refusal=report.refusal, report=key)
    state = replace(state, seen={**state.seen, SETTINGS: seen})
    if ruling.settings is None:
        return state
    before = state.live.settings
    return release(
        replace(state, accepted=ruling.accepted or {}),
        desk.occasion("upload"),
        replace(ruling.settings, report=key),
        state.live.sections,
        {},
        amend=before is not None and before.files == ruling.settings.files,
    )


def without_sections(desk: Desk, state: State, names: set[str], cause: str) -> State:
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
    return release(state, desk.occasion(cause), live.settings, kept, changes)


def still_fits(outcome: Outcome, state: State, now: int) -> bool:
    """Whether work done on an earlier state is still right for this one."""
    order = outcome.order
    return (
        state.policy is not None
        and state.policy.basis == order.policy.basis
        # Pages are inherited from the live section, and only those are safe from pruning.
        and state.live.sections.get(order.name) == order.live
        and now - outcome.at < GRACE_SECONDS // 2
    )


def within_index(desk: Desk, state: State, outcome: Outcome) -> Outcome:
    """The outcome, or a refusal if the host's pages would then overfill the index."""
    order = outcome.order
    if outcome.section is None:
        return outcome
    sections = {**state.live.sections, order.name: outcome.section}
    pages = {name: section.pages for name, section in sections.items()}
    file = outcome.report.files[0].name if outcome.report.files else order.name
    try:
        check_index(file, order.policy.origin(order.host), pages, desk.shop.index_limits)
    except Refused as error:
        report = replace(outcome.report, refusal=error.refusal)
        return replace(outcome, report=report, section=None, report_key="")
    return outcome


def with_outcome(
    desk: Desk, snapshot: Snapshot, outcome: Outcome, *, from_source: bool, is_upload: bool
) -> State:
    name, report, section = outcome.order.name, outcome.report, outcome.section
    state = with_attempt(snapshot.state, name, None)
    live = state.live
    if from_source:
        seen = Seen(
            version_of(snapshot.sources.sections[name]),
            desk.shop.now(),
            outcome.digest,
            (state.policy or outcome.order.policy).digest,
            report.refusal,
            outcome.report_key,
        )
        state = replace(state, seen={**state.seen, name: seen})
    if section is None:
        return state
    before = live.sections.get(name)
    # What new rules do to a section belongs to the release that brought the rules.
    is_same = before is not None and (not is_upload or before.content == section.content)
    return release(
        state,
        desk.occasion("upload"),
        live.settings,
        {**live.sections, name: section},
        {name: Change(report.added, report.changed, report.removed)},
        amend=state.is_placeholder or is_same,
    )
