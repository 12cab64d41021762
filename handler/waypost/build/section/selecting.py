"""From a batch of rows to records, leaving out the rows that do not deserve listing."""

from collections.abc import Callable, Iterator
from datetime import UTC
from functools import partial
from typing import Any

from waypost.build.section.dating import Dater
from waypost.build.section.tally import Tally
from waypost.build.section.verdicts import VERDICTS
from waypost.dates import find_zone
from waypost.digests import digest_text
from waypost.entries import Entries
from waypost.errors import quoted
from waypost.limits import MAX_EXTENSION_BYTES
from waypost.manifests.columns import Batch
from waypost.policy import Policy
from waypost.robots.matching import matcher_for
from waypost.sitemaps.fields import RowContext, is_null
from waypost.sitemaps.links import render_alternates, render_images
from waypost.urls import ForeignUrl, site_paths

_Columns = dict[str, list[Any]]
_Renderer = Callable[[object, RowContext], str]
# A row can fail several ways. The first of these is the most useful to hear.
_ORDER = ("status", "canonical", "noindex", "robots", "indexable", "content_type")


class Selector:
    def __init__(self, host: str, policy: Policy, now: int, tally: Tally) -> None:
        self._origin = policy.origin(host)
        self._zone = find_zone(policy.timezone) or UTC
        self._now = now
        self._rules = matcher_for(policy.rules)
        self._tally = tally
        self.dater = Dater(self._zone, now, tally)

    def select(self, file: int, batch: Batch) -> list[str]:
        self._tally.rows += len(batch.lines) + len(batch.invalid)
        for line, cause in batch.invalid:
            self._tally.leave_out("", "invalid", f"{file}:{line}", cause)
        count, columns = len(batch.lines), batch.columns
        if not count:
            return []
        prefix = f"{file}:"
        places = [f"{prefix}{line}" for line in batch.lines]
        paths, out = self._paths(columns, places)
        blank = [""] * count
        dates, waiting = self.dater.read(columns.get("lastmod", blank), places, out)
        entries = Entries(
            paths,
            dates,
            self._extensions(columns, paths, places, out),
            self._render("news", columns, paths, places, out) or blank.copy(),
            list(map(_hash, columns["hash"])) if "hash" in columns else blank,
            places,
        )
        for index in waiting:
            self.dater.hold(entries[index], columns["lastmod"][index])
        entries.drop([*out, *waiting])
        return entries.records()

    def _paths(self, columns: _Columns, places: list[str]) -> tuple[list[str], set[int]]:
        """Each row's path, and the positions of the rows that are left out."""
        paths, errors = site_paths(columns.get("loc") or [None] * len(places), self._origin)
        for index, error in errors.items():
            if isinstance(error, ForeignUrl):
                self._tally.leave_out(error.url, "other_host", places[index], str(error))
            else:
                self._tally.leave_out("", "invalid", places[index], str(error))
        out = set(errors)
        for field in filter(columns.__contains__, _ORDER):
            judge = self._canonicals if field == "canonical" else partial(self._verdicts, field)
            for index, code, why in judge(columns[field], paths, places, out):
                path = paths[index]
                out.add(index)
                self._tally.leave_out(path, code, places[index], f"{quoted(path)}: {why}")
                if why == "noindex" and (rule := self._rules.blocking(path)):
                    self._tally.warn("noindex_unseen", places[index], rule.over(path))
        return paths, out

    def _verdicts(
        self, field: str, values: list[Any], paths: list[str], places: list[str], out: set[int]
    ) -> Iterator[tuple[int, str, str]]:
        code, verdict = VERDICTS[field]
        for index, value in enumerate(values):
            if value is not None and index not in out:
                try:
                    if why := verdict(str(value)[:500]):
                        yield index, code, why
                except ValueError as error:
                    self._tally.warn("bad_field", places[index], f"{field}: {error}")

    def _canonicals(
        self, values: list[Any], paths: list[str], places: list[str], out: set[int]
    ) -> Iterator[tuple[int, str, str]]:
        given = [i for i, value in enumerate(values) if i not in out and not is_null(value)]
        targets, errors = site_paths([values[index] for index in given], self._origin)
        for at, index in enumerate(given):
            error = errors.get(at)
            if error and not isinstance(error, ForeignUrl):
                self._tally.warn("bad_field", places[index], f"canonical: {error}")
            elif error or targets[at] != paths[index]:
                yield index, "canonical", f"its canonical is {error or quoted(targets[at])}"

    def _extensions(
        self, columns: _Columns, paths: list[str], places: list[str], out: set[int]
    ) -> list[str]:
        fields = ("alternates", "images", "videos")
        parts = [xml for each in fields if (xml := self._render(each, columns, paths, places, out))]
        if not parts:
            return [""] * len(paths)
        joined = list(map("".join, zip(*parts, strict=True)))
        for index, text in enumerate(joined):
            if len(text) * 4 > MAX_EXTENSION_BYTES and len(text.encode()) > MAX_EXTENSION_BYTES:
                detail = f"alternates, images and videos pass {MAX_EXTENSION_BYTES:,} bytes"
                self._tally.warn("bad_field", places[index], detail)
                joined[index] = ""
        return joined

    def _render(
        self, field: str, columns: _Columns, paths: list[str], places: list[str], out: set[int]
    ) -> list[str]:
        if field not in columns:
            return []
        render = _renderer(field)
        rendered = [""] * len(paths)
        for index, value in enumerate(columns[field]):
            if value and index not in out:
                warn = partial(self._warn, places[index])
                url = self._origin + paths[index]
                row = RowContext(self._origin, url, self._zone, self._now, warn)
                rendered[index] = render(value, row)
        return rendered

    def _warn(self, place: str, code: str, detail: str) -> None:
        self._tally.warn(code, place, detail)


def _renderer(field: str) -> _Renderer:
    if field in ("alternates", "images"):
        return render_alternates if field == "alternates" else render_images
    # Imported late: building its pydantic models takes longer than a small build.
    from waypost.sitemaps.media import render_story, render_videos

    return render_videos if field == "videos" else render_story


def _hash(value: object) -> str:
    if is_null(value):
        return ""
    text = str(value).strip()
    return text if len(text) <= 64 and text.isascii() and text.isprintable() else digest_text(text)
