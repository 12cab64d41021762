"""Wire the app together. What builds or previews is imported only when it is first needed."""

import time
from functools import cache
from typing import TYPE_CHECKING

from starlette.applications import Starlette

from waypost.config import Config
from waypost.logs import Log
from waypost.state.jobs import fits_inline, jobs, light_work_is_due
from waypost.state.snapshots import Snapshot, read_snapshot
from waypost.stores.base import Store
from waypost.stores.locations import open_store
from waypost.web.app import starlette_app
from waypost.web.host_cache import HostCache, Sync
from waypost.web.http import Request, Response
from waypost.web.routes import Routes

if TYPE_CHECKING:
    from waypost.releases.inline import InlineBuilder


def create_app(config: Config, *, background: bool, store: Store | None = None) -> Starlette:
    """`background` builds large manifests in a thread, which Lambda would freeze."""
    store = store or open_store(config.store, fail_fast=True)
    log = Log(config.metrics_namespace)
    sync = _syncer(store, log, background)
    cache = HostCache(store, sync, config.refresh_seconds)

    def preview(request: Request, query: bytes) -> Response:
        from waypost.diagnose.preview import show

        return show(store, config.store, sync, request, query)

    routes = Routes(cache, config.unknown_host)
    return starlette_app(routes, config, log, preview if config.local else None)


def _syncer(store: Store, log: Log, background: bool) -> Sync:
    @cache
    def builds() -> "InlineBuilder":
        from waypost.releases.inline import InlineBuilder

        return InlineBuilder(store, log, background=background)

    def sync(host: str, manifests: bool) -> Snapshot:
        snapshot = read_snapshot(store, host)
        due = jobs(snapshot) if manifests else []
        is_ours = background or any(fits_inline(snapshot, job, time.time()) for job in due)
        if light_work_is_due(snapshot) or (due and is_ours):
            return builds().sync(snapshot, manifests=manifests)
        return snapshot

    return sync
