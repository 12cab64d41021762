"""Do one piece of work for many hosts."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import TypeVar

from waypost.errors import Refused, StoreError

THREADS = 16
_Result = TypeVar("_Result")


def for_each_host(
    hosts: Sequence[str],
    work: Callable[[str], _Result],
    errors: dict[str, str],
    threads: int = THREADS,
    patience: float | None = None,
) -> list[_Result]:
    """One host's failure goes into `errors`, and stops no other host.

    With threads, once no host has finished for `patience` seconds, the rest count as failed.
    """
    calls: list[Callable[[], _Result]] = [partial(work, host) for host in hosts]
    # Ctrl+C reaches only the main thread, so work that writes asks for one.
    if threads > 1:
        calls = _in_threads(calls, threads, patience)
    results = []
    for host, call in zip(hosts, calls, strict=True):
        try:
            results.append(call())
        except (StoreError, Refused) as error:
            errors.setdefault(host, str(error))
    return results


def _in_threads(
    calls: Sequence[Callable[[], _Result]], threads: int, patience: float | None
) -> list[Callable[[], _Result]]:
    """For each call, a function that gives its result or raises its error."""
    pool, finished = ThreadPoolExecutor(threads), SimpleQueue[Future[_Result]]()
    try:
        futures = [pool.submit(call) for call in calls]
        for future in futures:
            future.add_done_callback(finished.put)
        with suppress(Empty):
            for _ in futures:
                finished.get(timeout=patience)
        return [partial(_outcome, future, future.done()) for future in futures]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _outcome(future: Future[_Result], is_in_time: bool) -> _Result:
    if not is_in_time:
        raise StoreError("The store did not answer in time. Check the network, and try again.")
    return future.result()
