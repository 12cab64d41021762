"""Record who is building what, so that many processes make one build and a killer is caught."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Literal

from waypost.errors import StoreError
from waypost.limits import INLINE_SECONDS
from waypost.releases.updater import StateUpdater
from waypost.sections.context import new_id
from waypost.state.jobs import Job, job_for
from waypost.state.model import Attempt, State
from waypost.state.snapshots import Snapshot

MAX_CRASHES = 3

Claim = Literal["ours", "busy", "deadly", "moved", "left"]

# Attempts that this process gave up while the store was down, and so could not strike out.
_abandoned: deque[str] = deque(maxlen=1000)


class Lease:
    def __init__(self, updater: StateUpdater, section: str) -> None:
        self._updater = updater
        self._section = section
        self._id = new_id()

    def claim(self, job: Job, *, again: bool) -> Claim:
        context = self._updater.context
        result: Claim = "moved"

        def change(snapshot: Snapshot) -> State | None:
            nonlocal result
            if job_for(snapshot, self._section, again=again) != job:
                result = "moved"
                return None
            result, deaths = self._judge(snapshot.state.attempts.get(self._section), job, again)
            if result != "ours":
                return None
            is_inline = context.role == "request"
            seconds = int(INLINE_SECONDS * 3) if is_inline else context.lease_seconds
            attempt = Attempt(self._id, job.target, context.now() + seconds, is_inline, deaths)
            return with_attempt(snapshot.state, self._section, attempt)

        self._updater.update(change)
        return result

    def _judge(self, other: Attempt | None, job: Job, again: bool) -> tuple[Claim, int]:
        context = self._updater.context
        if other is None or other.target != job.target or again:
            return "ours", 0
        if other.deaths >= MAX_CRASHES:
            return "left", other.deaths
        if other.id == self._id or other.id in _abandoned:
            return "ours", other.deaths
        if other.expires > context.now():
            return "ours" if context.role == "command" else "busy", other.deaths
        if context.role == "request":
            return "left", other.deaths
        deaths = other.deaths + (not other.inline)
        return "deadly" if deaths >= MAX_CRASHES else "ours", deaths

    def expire(self) -> None:
        """End without a result. A request's work passes to the builder; a builder has died."""
        with suppress(StoreError):
            self._amend(self._updater, lambda attempt: replace(attempt, expires=0))

    def give_up(self) -> None:
        """End through no fault of the manifest."""
        self._amend(self._updater, lambda attempt: None)

    def abandon(self) -> None:
        """`give_up` after a store error, when even our claim may or may not have been written."""
        _abandoned.append(self._id)
        with suppress(StoreError):
            self._updater.refresh()
            self.give_up()

    @contextmanager
    def kept_alive(self) -> Iterator[None]:
        """A short lease, renewed, lets others take over soon after a crash."""
        context, done = self._updater.context, threading.Event()

        def renew() -> None:
            while not done.wait(context.lease_seconds / 3):
                until = context.now() + context.lease_seconds
                with suppress(StoreError):
                    self._amend(
                        StateUpdater(context, self._updater.host), partial(replace, expires=until)
                    )

        thread = threading.Thread(target=renew, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def _amend(self, updater: StateUpdater, amend: Callable[[Attempt], Attempt | None]) -> None:
        def change(snapshot: Snapshot) -> State | None:
            attempt = snapshot.state.attempts.get(self._section)
            if attempt is None or attempt.id != self._id:
                return None
            return with_attempt(snapshot.state, self._section, amend(attempt))

        updater.update(change)


def with_attempt(state: State, section: str, attempt: Attempt | None) -> State:
    others = {name: each for name, each in state.attempts.items() if name != section}
    return replace(state, attempts={**others, section: attempt} if attempt else others)
