"""Builds that a request sets off: on the spot if they are small, else in the background."""

import threading
from dataclasses import replace
from functools import partial

from waypost.logs import Log, log_report
from waypost.releases.prune import prune
from waypost.releases.sync import sync_for_request, sync_host
from waypost.releases.updater import StateUpdater
from waypost.sections.context import BuildContext
from waypost.state.snapshots import Snapshot


class InlineBuilder:
    def __init__(self, context: BuildContext, log: Log, *, background: bool) -> None:
        self._context = replace(context, role="builder", on_report=partial(log_report, log))
        self._log = log
        self._background = background
        self._waiting: dict[str, None] = {}
        self._lock = threading.Lock()
        self._is_working = False

    def sync(self, snapshot: Snapshot, *, manifests: bool) -> Snapshot:
        try:
            snapshot = sync_for_request(self._context, snapshot, manifests=manifests)
        except Exception as error:
            # Whatever stopped the build, the release that we have already read is good.
            self._log.failure(snapshot.host, error)
        if self._background and manifests:
            self.hand_over(snapshot.host)
        return snapshot

    def hand_over(self, host: str) -> None:
        """Build the host in the background, after those that are waiting."""
        with self._lock:
            self._waiting[host] = None
            if not self._is_working:
                self._is_working = True
                # A daemon, since a build that is cut short does no harm.
                threading.Thread(target=self._work, name="waypost-builder", daemon=True).start()

    def _work(self) -> None:
        while host := self._next():
            try:
                prune(StateUpdater(self._context, host, sync_host(self._context, host)))
            except Exception as error:
                self._log.failure(host, error)

    def _next(self) -> str | None:
        with self._lock:
            host = next(iter(self._waiting), None)
            self._is_working = host is not None
            self._waiting.pop(host or "", None)
            return host
