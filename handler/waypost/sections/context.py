"""What a build works with."""

import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from waypost.limits import INDEX_LIMITS, MACHINE_CEILING, Ceiling, PageLimits
from waypost.reports import Report
from waypost.stores.base import Store

# A request gives up on slow work. A builder waits its turn. A command has a person waiting,
# and takes the work over.
Role = Literal["request", "builder", "command"]
Progress = Callable[[str, int, int], None]  # stage, done, total


@dataclass(frozen=True, slots=True)
class BuildContext:
    store: Store
    role: Role = "command"
    ceiling: Ceiling = MACHINE_CEILING
    limits: PageLimits = field(default_factory=PageLimits)
    index_limits: PageLimits = INDEX_LIMITS
    lease_seconds: int = 60
    clock: Callable[[], float] = time.time
    sleep: Callable[[float], None] = time.sleep
    progress: Progress = lambda *_: None
    # Called with each outcome that is swapped in, and the seconds that it took.
    on_report: Callable[[Report, float], None] = lambda *_: None

    def now(self) -> int:
        return int(self.clock())


def new_id() -> str:
    return secrets.token_hex(8)
