"""Let several processes read one file, each doing the work for every n-th block of it."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple, TypeVar

_Block = TypeVar("_Block")


class Share(NamedTuple):
    first: int
    step: int

    def of(self, blocks: Iterable[_Block]) -> Iterator[_Block]:
        """Every share runs through all the blocks, so each sees a file that is cut off."""
        return islice(blocks, self.first, None, self.step)


WHOLE = Share(0, 1)
