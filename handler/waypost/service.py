"""Wire the app together. What builds or previews is imported only when it is first needed."""

import time
from functools import cache
from typing import TYPE_CHECKING

from starlette.applications import Starlette

from waypost.catalog import Catalog, Sync
from waypost.config import Config
from waypost.logs import Log
from waypost.state.backlog import jobs, light_work_is_due, suits_a_request
from waypost.state.snapshots import Snapshot, look
from waypost.stores.base import Store
from waypost.stores.locations import open_store
from waypost.web.app import starlette_app
from waypost.web.messages import Answer, Request
from waypost.web.routes import Routes

if TYPE_CHECKING:
    from waypost.build.on_request import OnRequest


def create_app(config: Config, *, background: bool, store: Store | None = None) -> Starlette:
    """`background` builds large manifests in a thread, which Lambda would freeze."""
    store = store or open_store(config.store, patient=False)
    log = Log(config.metrics_namespace)
    sync = _syncer(store, log, background)
    catalog = Catalog(store, sync, config.refresh_seconds)

    def preview(request: Request, query: bytes) -> Answer:
        from waypost.diagnose.preview import show

        return show(store, config.store, sync, request, query)

    routes = Routes(catalog, config.unknown_host)
    return starlette_app(routes, config, log, preview if config.local else None)


def _syncer(store: Store, log: Log, background: bool) -> Sync:
    @cache
    def builds() -> "OnRequest":
        from waypost.build.on_request import OnRequest

        return OnRequest(store, log, background=background)

    def sync(host: str, manifests: bool) -> Snapshot:
        snapshot = look(store, host)
        due = jobs(snapshot) if manifests else []
        is_ours = background or any(suits_a_request(snapshot, job, time.time()) for job in due)
        if light_work_is_due(snapshot) or (due and is_ours):
            return builds().sync(snapshot, manifests=manifests)
        return snapshot

    return sync
