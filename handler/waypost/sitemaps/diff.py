"""Count what a release adds, changes and removes, reading only the pages that differ."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from waypost.sitemaps.format import path_of

_DATED = "<lastmod>"


@dataclass(frozen=True, slots=True)
class Change:
    added: int = 0
    changed: int = 0
    removed: int = 0

    def __add__(self, other: "Change") -> "Change":
        return Change(
            self.added + other.added, self.changed + other.changed, self.removed + other.removed
        )


class Comparison:
    def __init__(self, on_removed: Callable[[str], None] = lambda _: None) -> None:
        self._on_removed = on_removed
        self._changed = self._removed = 0
        self.redated = 0

    def compare(self, old: list[str], new_blocks: Iterable[list[str]]) -> None:
        """Compare one old page with new lines that cover at least its range."""
        # Keyed from after the scheme, so that a move to https is a change and not a removal.
        missing = {line[line.index("//") : line.index("</loc>")]: line for line in old}
        for block in new_blocks:
            for line in block:
                before = missing.pop(line[line.index("//") : line.index("</loc>")], line)
                if before != line:
                    self._changed += 1
                    dates = _date(before), _date(line)
                    self.redated += all(dates) and dates[0] != dates[1]
        self._removed += len(missing)
        for line in missing.values():
            self._on_removed(path_of(line))

    def result(self, old_urls: int, new_urls: int) -> Change:
        return Change(max(0, new_urls - old_urls + self._removed), self._changed, self._removed)


def _date(line: str) -> str:
    return line.partition(_DATED)[2].partition("<")[0]
