"""From a batch of rows to records, leaving out the rows that do not deserve listing."""

import re
from collections.abc import Callable, Iterator
from datetime import UTC
from functools import lru_cache, partial
from typing import Any

from waypost.dates import find_zone
from waypost.digests import digest_text
from waypost.entries import EntryBlock
from waypost.errors import quoted
from waypost.limits import MAX_EXTENSION_BYTES
from waypost.manifests.columns import Batch
from waypost.robots.matcher import matcher_for
from waypost.sections.lastmod import LastmodParser
from waypost.sections.row_report import RowReport
from waypost.settings.policy import Policy
from waypost.sitemaps.extensions import (
    RowContext,
    as_flag,
    is_null,
    render_alternates,
    render_images,
)
from waypost.urls import ForeignUrl, site_paths

# A row can fail several ways. The first of these is the most useful to hear.
_ORDER = ("status", "canonical", "noindex", "robots", "indexable", "content_type")
# A column called status is as often a CMS's as a crawler's.
_PUBLIC = ("ok", "publish", "published", "active", "live", "public", "enabled", "true")
_NOT_PUBLIC = (
    *("draft", "auto-draft", "private", "pending", "future", "scheduled", "trash", "deleted"),
    *("archived", "unpublished", "inactive", "disabled", "hidden", "false", "not found", "gone"),
)
_ASSETS = re.compile(r"(?i)\s*(image|font|audio|video)/|.*(css|javascript|/json|font|wasm)")
_NOINDEX = re.compile(r"(?i)(?<![\w:-])(?:googlebot: ?)?(?:noindex|(?<!: )none)\b")


_Columns = dict[str, list[Any]]
_Renderer = Callable[[object, RowContext], str]


class Selector:
    def __init__(self, host: str, policy: Policy, now: int, row_report: RowReport) -> None:
        self._origin = policy.origin(host)
        self._zone = find_zone(policy.timezone) or UTC
        self._now = now
        self._rules = matcher_for(policy.rules)
        self._row_report = row_report
        self.lastmods = LastmodParser(self._zone, now, row_report)

    def select(self, file: int, batch: Batch) -> list[str]:
        self._row_report.rows += len(batch.lines) + len(batch.invalid)
        for line, cause in batch.invalid:
            self._row_report.leave_out("", "invalid", f"{file}:{line}", cause)
        count, columns = len(batch.lines), batch.columns
        if not count:
            return []
        prefix = f"{file}:"
        places = [f"{prefix}{line}" for line in batch.lines]
        paths, out = self._paths(columns, places)
        blank = [""] * count
        dates, waiting = self.lastmods.read(columns.get("lastmod", blank), places, out)
        entries = EntryBlock(
            paths,
            dates,
            self._extensions(columns, paths, places, out),
            self._render("news", columns, paths, places, out) or blank.copy(),
            list(map(_hash, columns["hash"])) if "hash" in columns else blank,
            places,
        )
        for index in waiting:
            self.lastmods.hold(entries[index], columns["lastmod"][index])
        entries.drop([*out, *waiting])
        return entries.records()

    def _paths(self, columns: _Columns, places: list[str]) -> tuple[list[str], set[int]]:
        """Each row's path, and the positions of the rows that are left out."""
        paths, errors = site_paths(columns.get("loc") or [None] * len(places), self._origin)
        for index, error in errors.items():
            if isinstance(error, ForeignUrl):
                self._row_report.leave_out(error.url, "other_host", places[index], str(error))
            else:
                self._row_report.leave_out("", "invalid", places[index], str(error))
        out = set(errors)
        for field in filter(columns.__contains__, _ORDER):
            judge = self._canonicals if field == "canonical" else partial(self._verdicts, field)
            for index, code, why in judge(columns[field], paths, places, out):
                path = paths[index]
                out.add(index)
                self._row_report.leave_out(path, code, places[index], f"{quoted(path)}: {why}")
                if why == "noindex" and (rule := self._rules.blocking(path)):
                    self._row_report.warn("noindex_unseen", places[index], rule.over(path))
        return paths, out

    def _verdicts(
        self, field: str, values: list[Any], paths: list[str], places: list[str], out: set[int]
    ) -> Iterator[tuple[int, str, str]]:
        code, verdict = LEAVE_OUT_TESTS[field]
        for index, value in enumerate(values):
            if value is not None and index not in out:
                try:
                    if why := verdict(str(value)[:500]):
                        yield index, code, why
                except ValueError as error:
                    self._row_report.warn("bad_field", places[index], f"{field}: {error}")

    def _canonicals(
        self, values: list[Any], paths: list[str], places: list[str], out: set[int]
    ) -> Iterator[tuple[int, str, str]]:
        given = [i for i, value in enumerate(values) if i not in out and not is_null(value)]
        targets, errors = site_paths([values[index] for index in given], self._origin)
        for at, index in enumerate(given):
            error = errors.get(at)
            if error and not isinstance(error, ForeignUrl):
                self._row_report.warn("bad_field", places[index], f"canonical: {error}")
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
                self._row_report.warn("bad_field", places[index], detail)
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
        self._row_report.warn(code, place, detail)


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


def _status(text: str) -> str | None:
    word = text.strip().lower()
    # Spreadsheets write 301 as 301.0, 301,00 or 3.01E+02.
    if re.fullmatch(r"[0-9]+[.,][0-9]+(e\+?0?2)?", word):
        word = f"{float(word.replace(',', '.')):g}"
    if code := re.match(r"(?:http/\S+ )?(0|[1-9][0-9]{2})(?: |$)", word):
        return None if code[1] == "200" else f"status {code[1]}"
    if word in _NOT_PUBLIC:
        return f"status {word}"
    if word not in _PUBLIC:
        raise ValueError(f"{quoted(text)} is not an HTTP status")
    return None


def _robots(text: str) -> str | None:
    return "noindex" if _NOINDEX.search(text) else None


def _noindex(text: str) -> str | None:
    if re.search(r"(?i)index|follow", text):
        return _robots(text)
    return "noindex" if as_flag(text) else None


def _indexable(text: str) -> str | None:
    word = re.sub(r"[^a-z0-9.]", "", text.lower())
    if word in ("indexable", "indexierbar"):
        return None
    if word not in ("nonindexable", "notindexable", "nichtindexierbar") and as_flag(text):
        return None
    return "not indexable"


def _content_type(text: str) -> str | None:
    return quoted(text) if _ASSETS.match(text) else None


def _remembered(judge: Callable[[str], str | None]) -> Callable[[str], str | None]:
    # "none" is a robots directive, but also what Python writes for no value.
    def verdict(text: str) -> str | None:
        return None if is_null(text) and (judge, text) != (_robots, "none") else judge(text)

    return lru_cache(maxsize=1024)(verdict)


# By field: the code of the reason, and its judge.
LEAVE_OUT_TESTS = {
    "status": ("status", _remembered(_status)),
    "noindex": ("noindex", _remembered(_noindex)),
    "robots": ("noindex", _remembered(_robots)),
    "indexable": ("noindex", _remembered(_indexable)),
    "content_type": ("not_a_page", _remembered(_content_type)),
}
