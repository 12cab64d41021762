"""The clock by which copies in memory expire."""

import threading
import time
from collections.abc import Callable

# Less than this is the jitter between two readings.
_STEP_SECONDS = 0.1


class ExpiryClock:
    """Counts the seconds that either of two clocks saw pass.

    The monotonic clock may stand still while Lambda is frozen, and the wall clock may be set back.
    """

    def __init__(
        self, monotonic: Callable[[], float] = time.monotonic, wall: Callable[[], float] = time.time
    ) -> None:
        self._monotonic, self._wall = monotonic, wall
        self._gap = wall() - monotonic()
        self._missed = 0.0
        self._lock = threading.Lock()

    def __call__(self) -> float:
        with self._lock:
            now = self._monotonic()
            step = self._wall() - now - self._gap
            if abs(step) > _STEP_SECONDS:
                self._gap += step
                self._missed += max(step, 0)
            return now + self._missed
