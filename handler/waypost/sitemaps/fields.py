"""Reading a row's optional values, where a bad one costs a warning and never the URL."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import tzinfo
from typing import Any

from waypost.dates import NULLS
from waypost.errors import quoted

# What XML 1.0 forbids, and the control characters that it merely discourages.
_FORBIDDEN = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_FLAGS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "x", "wahr", "vrai", "ja"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0", "falsch", "faux", "nein"), False),
}


@dataclass(frozen=True, slots=True)
class RowContext:
    origin: str
    url: str
    zone: tzinfo
    now: int
    warn: Callable[[str, str], None]  # code, detail


def is_null(value: object) -> bool:
    return value is None or (isinstance(value, str) and value.strip().lower() in NULLS)


def as_list(value: object) -> list[Any]:
    if isinstance(value, list):
        return value
    return [] if is_null(value) else [value]


def as_flag(value: object) -> bool:
    flag = _FLAGS.get(str(value).strip().lower())
    if flag is None:
        raise ValueError(f"{quoted(value)} is neither true nor false")
    return flag


def as_text(value: object, limit: int, row: RowContext) -> str:
    """One line of text that XML can hold, at most `limit` characters long."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise ValueError(f"{quoted(value)} is not text")
    text, removed = _FORBIDDEN.subn("", str(value))
    if removed:
        row.warn("text_changed", f"control characters removed from {quoted(value)}")
    text = re.sub(r"[ \t\r\n]+", " ", text).strip()
    if len(text) > limit:
        row.warn("text_changed", f"{quoted(text)} cut to {limit:,} characters")
        text = text[:limit].rstrip()
    if not text:
        raise ValueError("it is empty")
    return text
