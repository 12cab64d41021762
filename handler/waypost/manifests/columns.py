"""From the names that exports use to the fields of a row."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import repeat
from typing import Any, NamedTuple

import orjson

from waypost.reports import FileNote
from waypost.sitemaps.extensions import as_list, is_null

# Without case, spaces or punctuation, and the best name first.
_NAMES = {
    "loc": """loc url address adresse
        permalink pageurl fullurl absoluteurl uri urls link href path pagepath
        urlpath relpermalink route location page pages toppages landingpage""",
    "lastmod": """lastmod postmodifiedgmt modifiedgmt updatedatutc lastmodified lastmodifieddate
        lastmodifiedat lastmoddate updatedat postmodified postmodifieddate
        modifiedat datemodified modifieddate
        modifiedon modifiedtime modified lastupdated lastupdatedat lastupdate dateupdated
        updateddate updatedon updated lastchanged changedat changed mtime""",
    "hash": "hash contenthash checksum",
    "status": "statuscode httpstatus httpstatuscode responsecode status poststatus",
    "noindex": "noindex isnoindex",
    "robots": "metarobots1 metarobots robots xrobotstag1 xrobotstag",
    "indexable": "indexability indexierbarkeit indexable isindexable",
    "canonical": "canonical canonicalurl canonicallinkelement1 canonicallink relcanonical",
    "content_type": "contenttype inhaltstyp mimetype",
    "alternates": "alternates alternaterefs hreflangs hreflang",
    "images": "images image imageurls imageurl imageloc imagesrc img",
    "videos": "videos video",
    "news": "news",
    "priority": "priority changefreq changefrequency",
}
_FIELDS = {
    name: (field_name, rank)
    for field_name, names in _NAMES.items()
    for rank, name in enumerate(names.split())
}
_MEMBER = re.compile(r"(?i)\s*(hreflang|alternate|video|news)[\s_:.-]+([a-z][a-z_ -]*?)\s*")
_MEMBER_OF = {"hreflang": "alternates", "alternate": "alternates", "video": "videos"}
_NESTED = ("alternates", "images", "videos", "news")
_ZONELESS_TIME = re.compile(r":[0-9]{2}(?:\.[0-9]+)?$")
_BETWEEN_IMAGES = re.compile(r"""\s*[|\n]\s*|[\s,;]+(?=["']?(?:https?://|/))""")
_MAX_NOTED = 200


class Meaning(NamedTuple):
    field: str
    rank: int = 0
    member: str = ""  # "de" for hreflang_de, "title" for news_title


@dataclass(slots=True)
class Batch:
    lines: Sequence[int] = ()
    columns: dict[str, list[Any]] = field(default_factory=dict)  # by field
    invalid: list[tuple[int, str]] = field(default_factory=list)  # line, cause


@lru_cache(maxsize=4096)
def meaning_of(name: str) -> Meaning | None:
    if known := _FIELDS.get(re.sub(r"[^a-z0-9]", "", name.lower())):
        return Meaning(*known)
    if match := _MEMBER.fullmatch(name):
        kind, member = match[1].lower(), match[2].lower().replace(" ", "_")
        return Meaning(_MEMBER_OF.get(kind, kind), member=member)
    return None


def is_url_name(name: str) -> bool:
    meaning = meaning_of(name) if len(name) < 100 else None
    return meaning is not None and meaning.field == "loc"


def from_objects(rows: Sequence[dict[str, Any]], note: FileNote) -> dict[str, list[Any]]:
    """Columns from rows that each name their own fields."""
    meanings = {}
    for name in sorted(set().union(*rows)):
        meaning = meaning_of(name[:100])
        take_note(note, name, meaning)
        if meaning:
            meanings[name] = meaning
    return to_fields(
        (name, meaning, list(map(dict.get, rows, repeat(name))))
        for name, meaning in meanings.items()
    )


def take_note(note: FileNote, name: str, meaning: Meaning | None) -> None:
    if meaning and meaning.field != "priority":
        if len(note.used) < _MAX_NOTED:
            note.used[name[:100]] = meaning.field
    elif len(note.ignored) < _MAX_NOTED and name[:100] not in note.ignored:
        note.ignored.append(name[:100])


def to_fields(named: Iterable[tuple[str, Meaning, list[Any]]]) -> dict[str, list[Any]]:
    """Where two columns mean one field, each row takes the better one that it has."""
    fields: dict[str, list[Any]] = {}
    members: dict[str, dict[str, list[Any]]] = {}
    for name, meaning, values in sorted(named, key=lambda each: each[1]):
        if meaning.member:
            members.setdefault(meaning.field, {})[meaning.member] = values
            continue
        if meaning.field == "lastmod" and name.strip(" )").lower().endswith(("gmt", "utc")):
            values = list(map(_in_utc, values))
        elif meaning.field in _NESTED:
            values = [_unfold(meaning.field, v) if type(v) is str else v for v in values]
        if better := fields.get(meaning.field):
            # Any one of a page's robots directives can say noindex.
            merge = _joined if meaning.field == "robots" else _first
            values = list(map(merge, better, values))
        fields[meaning.field] = values
    for name, columns in members.items():
        objects = [
            {key: value for key, value in zip(columns, row, strict=True) if not is_null(value)}
            for row in zip(*columns.values(), strict=True)
        ]
        whole = fields.get(name, [None] * len(objects))
        fields[name] = [
            (given or extra) if name == "news" or not extra else [*as_list(given), extra]
            for given, extra in zip(whole, objects, strict=True)
        ]
    return fields


def _first(better: object, other: object) -> object:
    return other if is_null(better) else better


def _joined(one: object, other: object) -> str:
    return f"{one or ''},{other or ''}"


def _in_utc(value: object) -> object:
    if not isinstance(value, str) or re.search(r"[+-][0-9]{2}:[0-9]{2}$", value):
        return value
    return value.strip() + "Z" if _ZONELESS_TIME.search(value.strip()) else value


def _unfold(field_name: str, text: str) -> object:
    """A cell holds a list as JSON, or images with a separator between them."""
    text = text.strip()
    if text.startswith(("[", "{")):
        try:
            return orjson.loads(text)
        except orjson.JSONDecodeError:
            pass
    if field_name == "images" and not is_null(text):
        return [url.strip("\"'") for url in _BETWEEN_IMAGES.split(text.strip("[]{}")) if url]
    return text
