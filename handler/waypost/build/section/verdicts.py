"""What a row's status, robots directives and content type say about listing it.

Each takes the value as text and gives the reason to leave the row out, or None.
A value that means nothing here raises ValueError, and the URL stays.
"""

import re
from collections.abc import Callable
from functools import lru_cache

from waypost.errors import quoted
from waypost.sitemaps.fields import as_flag, is_null

# A column called status is as often a CMS's as a crawler's.
_PUBLIC = ("ok", "publish", "published", "active", "live", "public", "enabled", "true")
_NOT_PUBLIC = (
    *("draft", "auto-draft", "private", "pending", "future", "scheduled", "trash", "deleted"),
    *("archived", "unpublished", "inactive", "disabled", "hidden", "false", "not found", "gone"),
)
_ASSETS = re.compile(r"(?i)\s*(image|font|audio|video)/|.*(css|javascript|/json|font|wasm)")
_NOINDEX = re.compile(r"(?i)(?<![\w:-])(?:googlebot: ?)?(?:noindex|(?<!: )none)\b")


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
VERDICTS = {
    "status": ("status", _remembered(_status)),
    "noindex": ("noindex", _remembered(_noindex)),
    "robots": ("noindex", _remembered(_robots)),
    "indexable": ("noindex", _remembered(_indexable)),
    "content_type": ("not_a_page", _remembered(_content_type)),
}
