"""Do one job of the backlog, from the store's own files. Nothing here goes live."""

from waypost.build.guards import TooLarge, check_size
from waypost.build.inputs import is_own_export, only_one, stored_manifest
from waypost.build.section.building import Order, Outcome, build_section
from waypost.build.workshop import Workshop
from waypost.errors import Refused
from waypost.policy import Policy
from waypost.reports import Report
from waypost.sources import is_parts
from waypost.state.backlog import Job
from waypost.state.snapshots import Snapshot


def order_for(snapshot: Snapshot, name: str, *, force: bool = False) -> Order:
    state, seen = snapshot.state, snapshot.state.seen.get(name)
    live = state.live.sections.get(name)
    return Order(snapshot.host, name, state.policy or Policy(), live, seen.at if seen else 0, force)


def perform(shop: Workshop, snapshot: Snapshot, job: Job, *, force: bool) -> Outcome | None:
    """None if the manifest holds what was last seen, which leaves a rollback in force."""
    host, name = snapshot.host, job.section
    order = order_for(snapshot, name, force=force)
    if not job.from_source:
        return build_section(shop, order, None)
    items, seen = snapshot.sources.sections[name], snapshot.state.seen.get(name)
    # An export's files may have been deleted or half replaced since its .parts was written.
    # New rules are then applied to what was built from them.
    is_wary = is_parts(items[0]) and not job.is_upload and not force
    try:
        item = only_one(items)
        check_size(item.name, shop.ceiling, size=item.size)
        with stored_manifest(shop.store, host, item) as manifest:
            is_same = seen is not None and seen.digest == manifest.digest
            if job.is_upload and is_same and seen and not seen.refusal:
                return None
            if not is_wary or is_same or is_own_export(manifest.files[0].name, host):
                return build_section(shop, order, manifest)
    except Refused as error:
        if isinstance(error, TooLarge) and shop.role == "request":
            raise
        if not is_wary:
            return Outcome(order, Report(host, name, refusal=error.refusal), shop.now())
    return build_section(shop, order, None)
