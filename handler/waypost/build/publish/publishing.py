"""`check` and `publish`."""

from dataclasses import dataclass, replace

from waypost.build.commits import commit_settings, still_fits, with_outcome, within_index
from waypost.build.desk import Desk
from waypost.build.inputs import Manifest
from waypost.build.publish.placing import upload_manifest, upload_settings
from waypost.build.publish.planning import effects_of, make_plan
from waypost.build.publish.uploads import Uploads
from waypost.build.section.building import Outcome, build_section
from waypost.build.sync import select_again
from waypost.build.workshop import Workshop
from waypost.reports import Report
from waypost.state.backlog import current, is_held
from waypost.state.model import State
from waypost.state.snapshots import Snapshot


@dataclass(frozen=True, slots=True)
class Published:
    reports: list[Report]
    release: int | None = None  # None if nothing went live
    # Sections for which a newer upload arrived before ours went live.
    superseded: tuple[str, ...] = ()


def check(shop: Workshop, host: str, uploads: Uploads, *, force: bool, strict: bool) -> Published:
    """The shop's store must discard writes."""
    desk = Desk(shop, host)
    plan = make_plan(desk, uploads, force=force, strict=strict)
    effects = plan.effects or effects_of(desk, plan, uploads)
    # With --force, such a section keeps its paths under the new scheme.
    return Published(plan.reports + [each for each in effects if not (force and each.refusal)])


def publish(shop: Workshop, host: str, uploads: Uploads, *, force: bool, strict: bool) -> Published:
    others: list[Report] = []
    desk = Desk(replace(shop, on_report=lambda report, _: others.append(report)), host)
    plan = make_plan(desk, uploads, force=force, strict=strict)
    if plan.is_refused:
        return Published(plan.reports + plan.effects)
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
    if ours:
        select_again(desk)
    reports += [each for each in others if not (force and each.refusal)]
    return Published(reports, desk.snapshot.state.live.number, tuple(superseded))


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
