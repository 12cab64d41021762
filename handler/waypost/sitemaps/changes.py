"""Count what a release adds, changes and removes, reading only the pages that differ."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from waypost.sitemaps.documents import entry_of, path_of


@dataclass(frozen=True, slots=True)
class Change:
    added: int = 0
    changed: int = 0
    removed: int = 0


class Comparison:
    def __init__(self, on_removed: Callable[[str], None] = lambda _: None) -> None:
        self._on_removed = on_removed
        self._changed = self._removed = 0
        self.redated = 0

    def compare(self, old: list[str], new_blocks: Iterable[list[str]]) -> None:
        """Compare one old page with new lines that cover at least its range."""
        missing = set(old)
        rewritten: dict[str, str] = {}
        known = {line.partition("</loc>")[0].partition("//")[2] for line in old}
        for block in new_blocks:
            for line in set(block) - missing:
                if line.partition("</loc>")[0].partition("//")[2] in known:
                    rewritten[path_of(line)] = line
            missing.difference_update(block)
        for line in sorted(missing):
            before = entry_of(line)
            if before.path in rewritten:
                self._changed += 1
                after = entry_of(rewritten[before.path]).lastmod
                self.redated += bool(before.lastmod and after and after != before.lastmod)
            else:
                self._removed += 1
                self._on_removed(before.path)

    def result(self, old_urls: int, new_urls: int) -> Change:
        return Change(max(0, new_urls - old_urls + self._removed), self._changed, self._removed)
