"""`check` and `publish`: build everything first, then upload it, then make it live."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import IO, Any

from waypost.digests import digest_text
from waypost.errors import Refused, StoreError
from waypost.keys import EXPORTS, OWN_EXPORTS, PARTS, SITES, extension_of, is_parts, parts_prefix
from waypost.manifests.local import LocalInputs
from waypost.manifests.manifest import File, Manifest, digest_of
from waypost.releases.commit import commit_settings, still_fits, with_result, within_index
from waypost.releases.settings import check_settings
from waypost.releases.sync import perform, reapply_rules, spec_for
from waypost.releases.updater import StateUpdater
from waypost.reports import Report
from waypost.sections.builder import SectionResult, build_section
from waypost.sections.context import BuildContext, new_id
from waypost.state.jobs import current, differs_from_source, jobs, settings_are_due
from waypost.state.model import State
from waypost.state.snapshots import Snapshot
from waypost.stores.base import Item
from waypost.stores.dry import DryStore

_EXTENSIONS = {"text": "txt", "JSON Lines": "jsonl", "JSON": "json", "XML": "xml", "TSV": "tsv"}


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
        manifest = Manifest(title, files, _digest(files), context.now())
        spec = replace(spec_for(plan.snapshot, name, force=force), strict=strict)
        state = plan.snapshot.state
        result = within_index(updater, state, build_section(context, spec, manifest))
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
        perform(context, plan.snapshot, job, force=False)
        for job in due
        if inputs.settings and not job.is_upload
    )
    return [result.report for result in results if result]


def _digest(files: list[File]) -> str:
    digests = []
    for file in files:
        with file.open() as stream:
            digests.append(digest_of(stream))
    return digests[0] if len(digests) == 1 else digest_text(*digests)


@dataclass(frozen=True, slots=True)
class Published:
    reports: list[Report]
    release: int | None = None  # None if nothing went live
    # Sections for which a newer upload arrived before ours went live.
    superseded: tuple[str, ...] = ()


def check(
    context: BuildContext, host: str, inputs: LocalInputs, *, force: bool, strict: bool
) -> Published:
    """The shop's store must discard writes."""
    updater = StateUpdater(context, host)
    plan = make_plan(updater, inputs, force=force, strict=strict)
    effects = plan.effects or effects_of(updater, plan, inputs)
    # With --force, such a section keeps its paths under the new scheme.
    return Published(plan.reports + [each for each in effects if not (force and each.refusal)])


def publish(
    context: BuildContext, host: str, inputs: LocalInputs, *, force: bool, strict: bool
) -> Published:
    others: list[Report] = []
    updater = StateUpdater(
        replace(context, on_report=lambda report, _: others.append(report)), host
    )
    plan = make_plan(updater, inputs, force=force, strict=strict)
    if plan.is_refused:
        return Published(plan.reports + plan.effects)
    ours = {
        name: (text, upload_settings(updater, name, text)) for name, text in inputs.settings.items()
    }
    reports = []
    if ours:
        updater.refresh()
        reports = [commit_settings(updater, force=force, ours=ours) or plan.reports[0]]
        if reports[0].refusal:
            return Published(reports)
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
    return Published(reports, updater.snapshot.state.live.number, tuple(superseded))


def _commit(
    updater: StateUpdater, manifest: Manifest, result: SectionResult, version: str
) -> Report | None:
    """Swap our build in, over any refusal of the same upload. None if it is superseded."""
    name, committed = result.spec.name, None

    def change(snapshot: Snapshot) -> State | None:
        nonlocal result, committed
        state, committed = snapshot.state, None
        items = snapshot.sources.sections.get(name, ())
        if state.policy is None or [item.version for item in items] != [version]:
            return None
        if not still_fits(result, state, updater.context.now()):
            seen = current(snapshot, name)
            if seen and not seen.refusal and not differs_from_source(state, name):
                # A request or the builder saw the upload, and was quicker.
                committed = result.report
                return None
            spec = replace(result.spec, policy=state.policy, live=state.live.sections.get(name))
            result = build_section(updater.context, spec, manifest)
        final = within_index(updater, state, result)
        committed = final.report
        return with_result(updater, snapshot, final, from_source=True, is_upload=True)

    updater.refresh()
    commit_settings(updater)
    updater.update(change)
    return committed


def upload_settings(updater: StateUpdater, name: str, text: str) -> str:
    return _replace(updater, name, text.encode(), updater.snapshot.sources.settings.get(name, ()))


def upload_manifest(updater: StateUpdater, manifest: Manifest, result: SectionResult) -> str:
    """Put a manifest under sites/, and return its version there."""
    store, section = updater.context.store, result.spec.name
    updater.context.progress(f"Uploading {manifest.name}", 0, 1)
    old = updater.refresh().sources.sections.get(section, ())
    stale = [part for item in old if is_parts(item.key) for part in own_parts(updater, item)]
    names = [_stored_name(note.name, note.format) for note in result.report.files]
    if len(manifest.files) == 1:
        with manifest.files[0].open() as stream:
            version = _replace(updater, section + names[0], stream, old)
    else:
        prefix = f"{EXPORTS}{updater.host}/{OWN_EXPORTS}{section}-{new_id()}/"
        for number, (file, name) in enumerate(zip(manifest.files, names, strict=True)):
            with file.open() as stream:
                store.put(f"{prefix}{number:05}{name}", stream)
        version = _replace(updater, f"{section}.{PARTS}", f"{prefix}\n".encode(), old)
    with suppress(StoreError):
        for part in stale:
            store.delete(part.key)
    return version


def _stored_name(name: str, format_: str) -> str:
    extension = extension_of(name) or _EXTENSIONS.get(format_, "csv")
    return f".{extension}.gz" if name.lower().endswith(".gz") else f".{extension}"


def own_parts(updater: StateUpdater, item: Item) -> list[Item]:
    blob = updater.context.store.read(item.key)
    try:
        prefix = parts_prefix(blob.data.decode(errors="replace") if blob else "", updater.host, "")
    except Refused:
        return []
    is_ours = prefix.startswith(f"{EXPORTS}{updater.host}/{OWN_EXPORTS}{item.name.split('.')[0]}-")
    return updater.context.store.items(prefix) if is_ours else []


def _replace(updater: StateUpdater, name: str, body: bytes | IO[bytes], old: Sequence[Item]) -> str:
    key = f"{SITES}{updater.host}/{name}"
    version = updater.context.store.put(key, body)
    # Second, or the section would be missing for a moment.
    for item in old:
        if item.key != key:
            updater.context.store.delete(item.key)
    return version
