"""Call functions on every core.

Workers are plain subprocesses: multiprocessing's pools need the shared memory that Lambda lacks,
and forking is unsafe beside threads. Calls and results go through pipes, and anything large
through scratch files, which have no name and so cannot be left behind.
"""

import gc
import os
import pickle
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from queue import SimpleQueue
from typing import IO, Any, NamedTuple, TypeVar

from waypost.errors import StoreError

# More would wait for the one process that feeds them, and each takes memory.
_MAX_WORKERS = 8
_READY = b"ready\n"

_In = TypeVar("_In")
_Out = TypeVar("_Out")


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    return min(cores or 1, _MAX_WORKERS)


class Extent(NamedTuple):
    """Bytes in a scratch file. Any thread of any worker can read them, and so can their parent."""

    descriptor: int
    offset: int
    length: int

    def read(self) -> bytes:
        return os.pread(self.descriptor, self.length, self.offset)


def append(scratch: IO[bytes], data: bytes) -> Extent:
    extent = Extent(scratch.fileno(), scratch.tell(), scratch.write(data))
    scratch.flush()
    return extent


def map_ahead(
    pool: Executor, depth: int, function: Callable[[_In], _Out], items: Iterable[_In]
) -> Iterator[_Out]:
    """`map` on a pool, holding only a few items and results at a time."""
    pending: deque[Future[_Out]] = deque()
    for item in items:
        pending.append(pool.submit(function, item))
        if len(pending) >= depth:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


class Workers:
    """Until it is started, and with one core, it does the work in this process."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._stack = ExitStack()
        self._idle: SimpleQueue[_Worker] = SimpleQueue()
        self._threads: ThreadPoolExecutor | None = None
        self.scratch = self._new_scratch()

    def start(self, module: str) -> None:
        """The workers import that module while this process goes on."""
        if self._threads or self._count < 2:
            return
        files = [self._new_scratch() for _ in range(self._count)]
        descriptors = [file.fileno() for file in (self.scratch, *files)]
        # Closing ends the processes first, which frees the threads that wait for them.
        self._threads = ThreadPoolExecutor(self._count)
        self._stack.callback(self._threads.shutdown, cancel_futures=True)
        for file in files:
            worker = _Worker(module, file, descriptors)
            self._stack.callback(worker.close)
            self._idle.put(worker)

    def map(
        self, function: Callable[[_In, IO[bytes]], _Out], items: Iterable[_In]
    ) -> Iterator[_Out]:
        """Results in order. The function is also given a scratch file that is its own to add to."""
        if self._threads is None:
            return (function(item, self.scratch) for item in items)
        return map_ahead(self._threads, self._count + 2, partial(self._call, function), items)

    def close(self) -> None:
        self._stack.close()

    def _call(self, function: Callable[[_In, IO[bytes]], _Out], item: _In) -> _Out:
        worker = self._idle.get()
        try:
            return worker.call(partial(function, item))
        finally:
            self._idle.put(worker)

    def _new_scratch(self) -> IO[bytes]:
        return self._stack.enter_context(tempfile.TemporaryFile())


class _Worker:
    def __init__(self, module: str, scratch: IO[bytes], descriptors: list[int]) -> None:
        self._scratch = scratch
        self._process: Any = None
        self._is_ready: bool | None = None
        self._is_closed = False
        with suppress(OSError):
            self._process = subprocess.Popen(
                [sys.executable or "", "-P", "-m", __name__, module, str(scratch.fileno())],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                pass_fds=descriptors,
                env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
            )

    def call(self, function: Callable[[IO[bytes]], _Out]) -> _Out:
        process = self._process
        if self._is_ready is None:
            self._is_ready = process is not None and process.stdout.readline() == _READY
        if not (self._is_ready or self._is_closed):
            # In a frozen or embedded Python, sys.executable is some other program.
            return function(self._scratch)
        try:
            _send(function, process.stdin)
            result: _Out | Exception = pickle.load(process.stdout)
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            code = process.wait()
            how = f"was killed by signal {-code}" if code < 0 else f"ended with exit code {code}"
            raise StoreError(
                f"A worker process {how}. Check that there is memory to spare, and try again."
            ) from None
        if isinstance(result, Exception):
            raise result
        return result

    def close(self) -> None:
        self._is_closed = True
        if self._process:
            # Leaving the block closes the pipes, which may hold half a call, and waits.
            with suppress(BrokenPipeError), self._process:
                self._process.kill()


def _send(value: object, pipe: IO[bytes]) -> None:
    pickle.dump(value, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def _serve(module: str, scratch: IO[bytes]) -> None:
    """Answer calls until the pipe ends, as it does however the parent goes."""
    # At the usual threshold, every batch of rows sets off a search for cycles.
    gc.set_threshold(100_000)
    __import__(module)
    gc.freeze()
    sys.stdout.buffer.write(_READY)
    sys.stdout.buffer.flush()
    calls: Any = sys.stdin.buffer
    while calls.peek(1):
        try:
            result = pickle.load(calls)(scratch)
        except Exception as error:
            result = error
        _send(result, sys.stdout.buffer)


if __name__ == "__main__":
    with open(int(sys.argv[2]), "wb") as own:
        _serve(sys.argv[1], own)
