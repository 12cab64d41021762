"""Change one host's state, starting over whenever someone else got there first."""

import random
from collections.abc import Callable

from waypost.build.workshop import Workshop, new_id
from waypost.errors import Conflict, StoreError
from waypost.state.model import State
from waypost.state.releases import Occasion, restamp
from waypost.state.snapshots import Snapshot, look, swap

_TRIES = 60


class Desk:
    def __init__(self, shop: Workshop, host: str, snapshot: Snapshot | None = None) -> None:
        self.shop = shop
        self.host = host
        self.snapshot = snapshot or look(shop.store, host)
        self.batch = new_id()

    def refresh(self) -> Snapshot:
        self.snapshot = look(self.shop.store, self.host)
        return self.snapshot

    def occasion(self, cause: str) -> Occasion:
        return Occasion(self.shop.now(), cause, self.batch)

    def update(self, change: Callable[[Snapshot], State | None]) -> bool:
        """Swap in what `change` makes of the newest snapshot. False if it returns None.

        A write can succeed and still be reported as a conflict, so `change` must know
        its own work when it sees it.
        """
        conflict = None
        for tries in range(_TRIES):
            try:
                state = change(self.snapshot)
                if state is None:
                    return False
                state = restamp(state, self.snapshot.sources, self.shop.now())
                self.snapshot = swap(self.shop.store, self.snapshot, state)
                return True
            except Conflict as error:
                conflict = error
            self.shop.sleep(random.uniform(0, min(0.02 * tries, 0.5)))
            self.refresh()
        raise StoreError(f"{self.host} kept changing ({conflict}) Try again.")
