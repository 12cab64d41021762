"""Overlap calls to a store, since a cold request costs little but its round trips."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from waypost.stores.base import Store

_First = TypeVar("_First")
_Second = TypeVar("_Second")


def is_remote(store: Store) -> bool:
    return store.location.startswith("s3://")


def in_parallel(
    store: Store, first: Callable[[], _First], second: Callable[[], _Second]
) -> tuple[_First, _Second]:
    """Both results. A directory answers sooner than a thread starts, so there they take turns."""
    if not is_remote(store):
        return first(), second()
    running = in_thread(second)
    return first(), running.result()


def in_thread(work: Callable[[], _First]) -> Future[_First]:
    """Not on a pool, which calls that hang would fill, and which would hold up an exit."""
    future: Future[_First] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
