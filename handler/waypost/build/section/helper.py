"""A second process that reads every other block of a large file.

It is a plain subprocess: multiprocessing's pools need the shared memory that Lambda lacks,
and forking is unsafe beside threads. The two share only open files.
"""

import io
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import IO, Any

from waypost.build.section.intake import Intake, Yield
from waypost.build.section.tally import Tally
from waypost.manifests.shares import Share

OURS, THEIRS = Share(0, 2), Share(1, 2)


@contextmanager
def helping(
    intake: Intake, stream: IO[bytes], runs: IO[bytes]
) -> Iterator[Callable[[], Yield | None]]:
    """Start the helper, and give a way to wait for it. That gives None if anything went wrong.

    The caller then reads the helper's share itself, and meets the same refusal if it was one.
    """
    try:
        descriptors = stream.fileno(), runs.fileno()
        with tempfile.TemporaryFile() as brief:
            pickle.dump((intake.terms, intake.tally.files, *descriptors), brief)
            brief.seek(0)
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=brief,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                pass_fds=descriptors,
                env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
            )
    except OSError:
        yield lambda: None
        return

    def result() -> Yield | None:
        output, _ = process.communicate()
        return None if process.returncode else pickle.loads(output)

    with process:
        try:
            yield result
        finally:
            process.kill()


class _OwnPosition(io.RawIOBase):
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


def _main() -> None:
    terms, files, source, target = pickle.load(sys.stdin.buffer)
    tally = Tally("")
    tally.files = files
    with ExitStack() as stack, closing(tally.spool), open(target, "ab") as runs:
        intake = Intake(terms, tally, runs, stack)
        intake.read(io.BufferedReader(_OwnPosition(source)), THEIRS, lambda _: None)
        pickle.dump(intake.hand_over(), sys.stdout.buffer)


if __name__ == "__main__":
    _main()
