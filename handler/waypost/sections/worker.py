"""Call a function in a second process.

It is a plain subprocess: multiprocessing's pools need the shared memory that Lambda lacks,
and forking is unsafe beside threads. The two share only open files.
"""

import io
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import IO, Any, TypeVar

_Result = TypeVar("_Result")


@contextmanager
def run_worker(
    call: Callable[..., _Result], files: Sequence[IO[bytes]]
) -> Iterator[Callable[[], _Result | None]]:
    """Start the call, and give a way to wait for it. That gives None if anything went wrong.

    The worker is passed the files' descriptors, as further arguments.
    """
    try:
        descriptors = [file.fileno() for file in files]
        with tempfile.TemporaryFile() as request:
            pickle.dump(partial(call, *descriptors), request)
            request.seek(0)
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=request,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                pass_fds=descriptors,
                env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
            )
    except OSError:
        yield lambda: None
        return

    def result() -> _Result | None:
        output, _ = process.communicate()
        return None if process.returncode else pickle.loads(output)

    with process:
        try:
            yield result
        finally:
            process.kill()


class InheritedFile(io.RawIOBase):
    """An inherited descriptor shares its position with the parent's, so this keeps another."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (self._position if whence == os.SEEK_CUR else 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        count = os.preadv(self._descriptor, [buffer], self._position)
        self._position += count
        return count


if __name__ == "__main__":
    pickle.dump(pickle.load(sys.stdin.buffer)(), sys.stdout.buffer)
