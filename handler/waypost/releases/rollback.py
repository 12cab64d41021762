"""Undo: go back to an earlier release, or take a host or a section down."""

from collections.abc import Iterable
from dataclasses import replace

from waypost.errors import Refused, quoted
from waypost.keys import is_parts
from waypost.releases.commit import without_sections
from waypost.releases.sources import own_parts
from waypost.releases.sync import reapply_rules
from waypost.releases.updater import StateUpdater
from waypost.sections.context import BuildContext
from waypost.sections.guards import check_index
from waypost.settings.policy import DEFAULTS_FILE
from waypost.sitemaps.diff import Change, count_changes
from waypost.sitemaps.pages import Page
from waypost.state.model import Release, Section, State
from waypost.state.objects import page_blocks
from waypost.state.releases import release
from waypost.state.snapshots import Snapshot
from waypost.stores.base import Store


def rollback(context: BuildContext, host: str, section: str | None, to: int | None) -> Release:
    """Only `live` changes, so the bad upload stays seen and is not built again."""
    updater = StateUpdater(context, host)
    # Chosen once: after a conflict, "the one before" could mean another release.
    number = _target(updater.snapshot, section, to).number

    def change(snapshot: Snapshot) -> State | None:
        state, live = snapshot.state, snapshot.state.live
        if any(each.batch == updater.batch for each in (live, *state.history)):
            return None
        target = _target(snapshot, section, number)
        settings, sections = target.settings, target.sections
        if section:
            settings, sections = live.settings, {**live.sections, section: sections[section]}
            pages = {name: each.pages for name, each in sections.items()}
            check_index(host, f"https://{host}", pages, context.index_limits)
        changes = {
            name: _change(context.store, live.sections.get(name), sections.get(name))
            for name in sorted({*live.sections, *sections})
        }
        return release(state, updater.info(f"rollback to {number}"), settings, sections, changes)

    updater.update(change)
    # An old section may list what today's rules block.
    reapply_rules(updater)
    return updater.snapshot.state.live


def _target(snapshot: Snapshot, section: str | None, to: int | None) -> Release:
    host, state = snapshot.host, snapshot.state
    if section and state.policy is None:
        raise Refused(host, "The host is not live.", "Roll it back without --section.")
    usable = [
        each
        for each in state.history
        if each.settings and (section is None or section in each.sections)
    ]
    if to is not None:
        found = [each for each in usable if each.number == to]
    elif section and (live := state.live.sections.get(section)):
        found = [
            each
            for each in usable
            if (old := each.sections[section]).digest != live.digest and old.content != live.content
        ]
    else:
        found = usable
    if found:
        return found[0]
    wanted = "earlier release" if to is None else f"earlier release {to}"
    wanted += f" with another {quoted(section)} section" if section else ""
    kept = ", ".join(str(each.number) for each in usable)
    remedy = f"Give --to one of {kept}." if kept else "Publish the files that you want instead."
    raise Refused(host, f"There is no {wanted} to go back to.", remedy)


def _change(store: Store, before: Section | None, after: Section | None) -> Change:
    if before and not after:
        return Change(removed=before.urls)

    def read(page: Page) -> Iterable[list[str]]:
        # Rollback is also the way out when a live page has been lost.
        return page_blocks(store, page) if store.stat(page.key) else ()

    return count_changes(before.pages if before else (), after.pages if after else (), read)


def remove(context: BuildContext, host: str, section: str | None) -> Release:
    updater = StateUpdater(context, host)
    sources, state = updater.snapshot.sources, updater.snapshot.state
    if section is None:
        if not updater.snapshot.is_known:
            raise Refused(host, "It is not in this store.", "waypost status lists the hosts.")
        groups = [*sources.sections.values(), *sources.settings.values()]
        items = [item for group in groups for item in group if item.name != DEFAULTS_FILE]
    elif section in (names := sorted({*sources.sections, *state.live.sections})):
        items = list(sources.of(section))
    else:
        remedy = f"Its sections are: {', '.join(names) or 'none'}."
        raise Refused(host, f"It has no section {quoted(section)}.", remedy)
    parts = [part for item in items if is_parts(item.key) for part in own_parts(updater, item)]
    # Sources first, or the next request would build them again.
    for item in [*items, *parts]:
        context.store.delete(item.key)

    def change(snapshot: Snapshot) -> State | None:
        state = snapshot.state
        if section:
            return without_sections(updater, state, {section}, "remove")
        if state.policy:
            changes = {name: Change(removed=s.urls) for name, s in state.live.sections.items()}
            state = release(state, updater.info("remove"), None, {}, changes)
        # The counters stay, so that numbers and dates go on rising if the host comes back.
        return replace(state, seen={}, accepted={}, attempts={}, retired=())

    updater.refresh()
    updater.update(change)
    return updater.snapshot.state.live
