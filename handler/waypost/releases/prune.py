"""Delete what no release needs any longer."""

from dataclasses import replace

from waypost.keys import built_prefix, state_key
from waypost.limits import GRACE_SECONDS
from waypost.releases.updater import StateUpdater
from waypost.state.model import State
from waypost.state.snapshots import Snapshot


def prune(updater: StateUpdater) -> int:
    """Return how many objects were deleted."""
    store, now = updater.context.store, updater.context.now()

    def drop_expired(snapshot: Snapshot) -> State | None:
        state = snapshot.state
        retired = tuple(each for each in state.retired if each.until > now)
        return None if retired == state.retired else replace(state, retired=retired)

    # Read after `now` was taken, or a long pause could age objects that this state lacks.
    updater.refresh()
    updater.update(drop_expired)
    # Without a state nothing is referenced, and someone may be about to restore it.
    if updater.snapshot.version is None:
        return 0
    # An object that this state does not name can be named later only by the build that
    # wrote it, and no build's work is used after half the grace period.
    needed = {state_key(updater.host), *updater.snapshot.state.keys()}
    unused = [
        item
        for item in store.items(built_prefix(updater.host))
        if item.key not in needed and item.modified < now - GRACE_SECONDS
    ]
    for item in unused:
        store.delete(item.key)
    return len(unused)
