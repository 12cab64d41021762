"""Delete what no release needs any longer."""

from dataclasses import replace

from waypost.build.desk import Desk
from waypost.limits import GRACE_SECONDS
from waypost.state.model import State
from waypost.state.snapshots import BUILT, Snapshot, state_key


def prune(desk: Desk) -> int:
    """Return how many objects were deleted."""
    store, now = desk.shop.store, desk.shop.now()

    def drop_expired(snapshot: Snapshot) -> State | None:
        state = snapshot.state
        retired = tuple(each for each in state.retired if each.until > now)
        return None if retired == state.retired else replace(state, retired=retired)

    # Read after `now` was taken, or a long pause could age objects that this state lacks.
    desk.refresh()
    desk.update(drop_expired)
    # Without a state nothing is referenced, and someone may be about to restore it.
    if desk.snapshot.version is None:
        return 0
    # An object that this state does not name can be named later only by the build that
    # wrote it, and no build's work is used after half the grace period.
    needed = {state_key(desk.host), *desk.snapshot.state.keys()}
    unused = [
        item
        for item in store.items(f"{BUILT}{desk.host}/")
        if item.key not in needed and item.modified < now - GRACE_SECONDS
    ]
    for item in unused:
        store.delete(item.key)
    return len(unused)
