"""What site.toml may hold, and errors that point at the line."""

import difflib
import re
import tomllib
from functools import lru_cache
from typing import Annotated, Any, Literal
from urllib.parse import quote

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from waypost.dates import find_zone
from waypost.errors import Refused, quoted
from waypost.hosts import is_host, normalise_site
from waypost.limits import MAX_LOC_CHARS
from waypost.settings.policy import Policy
from waypost.urls import normalise_url

_DEFAULT = Policy()
_PRINTABLE = "".join(chr(code) for code in range(0x21, 0x7F) if chr(code) != "#")


def _listed(value: object) -> object:
    return [value] if isinstance(value, str | dict) else value


def _lowered(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _not_a_flag(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("it must be a number")
    return value


def _agent(text: str) -> str:
    if not re.fullmatch(r"\*|[A-Za-z0-9][A-Za-z0-9 ._/!+()-]{0,199}", text.strip(" ")):
        raise ValueError('it must be one crawler\'s name, such as "Googlebot", or "*"')
    return text.strip()


def _pattern(text: str) -> str:
    if re.search(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ufffd]", text):
        raise ValueError("it must be one line, without control characters")
    # Left alone, "#" would start a comment and turn "/#top" into "Disallow: /".
    pattern = quote(text.strip(), safe=_PRINTABLE)
    if len(pattern) > MAX_LOC_CHARS:
        raise ValueError(f"it must be at most {MAX_LOC_CHARS:,} characters")
    return pattern


def _excluded(text: str) -> str:
    if not text.strip().startswith(("/", "*")):
        raise ValueError("it must start with / or *, as in robots.txt")
    return _pattern(text)


def _indexnow(value: object) -> object:
    is_key = isinstance(value, str) and re.fullmatch(r"[A-Za-z0-9-]{8,128}", value)
    if not is_key and not isinstance(value, bool):
        raise ValueError("it must be true, false, or a key of 8 to 128 letters, digits and -")
    return value


def _host(text: str) -> str:
    host = normalise_site(text)
    if host is None or not is_host(host):
        raise ValueError('it must be a host name, such as "example.com"')
    return host


def _zone(text: str) -> str:
    if find_zone(text) is None:
        raise ValueError('it must be an IANA time zone, such as "Europe/Berlin"')
    return text


def _sitemap(text: str) -> str:
    if not re.match(r"(?i)\s*https?://", text):
        raise ValueError("it must be a full URL")
    return normalise_url(text, "")


def _glob(text: str) -> str:
    if not text.startswith("/") or not text.isprintable():
        raise ValueError("it must be a path that starts with /")
    return text


_Many = BeforeValidator(_listed)
_Lower = BeforeValidator(_lowered)
_Number = BeforeValidator(_not_a_flag)
_Patterns = Annotated[tuple[Annotated[str, AfterValidator(_pattern)], ...], _Many]
_Share = Annotated[float, Field(ge=0, le=1), _Number]
Purpose = Literal["training", "search", "user"]


class GroupTable(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    agents: Annotated[
        tuple[Annotated[str, AfterValidator(_agent)], ...], Field(min_length=1), _Many
    ]
    allow: _Patterns = ()
    disallow: _Patterns = ()
    inherit: bool = False
    crawl_delay: Annotated[float, Field(ge=0, le=86400), _Number] | None = None


class SectionTable(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    max_loss: _Share | None = None


class SiteFile(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    scheme: Annotated[Literal["https", "http"], _Lower] = "https"
    crawl: bool = True
    alias_of: Annotated[str, AfterValidator(_host)] | None = None
    timezone: Annotated[str, AfterValidator(_zone)] = _DEFAULT.timezone
    cache_seconds: Annotated[int, Field(ge=0, le=31_536_000), _Number] = _DEFAULT.cache_seconds
    sitemaps: Annotated[tuple[Annotated[str, AfterValidator(_sitemap)], ...], _Many] = ()
    old_sitemaps: Annotated[tuple[Annotated[str, AfterValidator(_glob)], ...], _Many] = (
        _DEFAULT.old_sitemaps
    )
    block_ai: Annotated[tuple[Annotated[Purpose, _Lower], ...], _Many] = ()
    group: Annotated[tuple[GroupTable, ...], _Many] = ()
    exclude: Annotated[tuple[Annotated[str, AfterValidator(_excluded)], ...], _Many] = ()
    max_loss: _Share | None = None
    keep_days: Annotated[int, Field(ge=0, le=3650), _Number] = 30
    indexnow: Annotated[bool | str, BeforeValidator(_indexnow)] = False
    section: dict[str, SectionTable] = {}


@lru_cache(maxsize=64)
def parse_site_file(name: str, text: str) -> SiteFile:
    try:
        return SiteFile.model_validate(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise _syntax_error(name, text, str(error)) from None
    except RecursionError:
        raise Refused(name, "It is nested too deeply.", "Use plain lists of text.") from None
    except ValidationError as error:
        # A misspelt key also shows up as a missing one: the misspelling is the cause.
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        raise _value_error(name, text, dict(first)) from None
    except ValueError:
        raise Refused(name, "A number in it is too long.", "Correct it.") from None


def line_of(text: str, key: str, group: int | None = None) -> int | None:
    """Where a key stands, since tomllib keeps no positions."""
    lines = text.split("\n")
    tables = [n for n, line in enumerate(lines) if re.match(r"\s*\[\[?\s*group\s*\]", line)]
    start = tables[group] if group is not None and group < len(tables) else 0
    assignment = re.compile(rf"""(?:^|[{{,\[])\s*["']?{re.escape(key)}["']?\s*[=\].]""")
    found = (n for n in range(start, len(lines)) if assignment.search(lines[n]))
    return next(found, start) + 1


def _syntax_error(name: str, text: str, message: str) -> Refused:
    place = re.search(r" \(at line (\d+), column \d+\)", message)
    line = int(place[1]) if place else text.rstrip("\n").count("\n") + 1
    shown = text.split("\n")[line - 1]
    remedy = 'Write key = "text", key = ["a", "b"] or key = true.'
    if re.search("[\u201c\u201d\u2018\u2019\u00a0]", shown):
        remedy = "Replace the curly quotes or no-break spaces with plain ones."
    elif re.match(r"(?i)\s*(user-agent|disallow|allow)\s*:", shown):
        remedy = "These are robots.txt lines: upload them under the name robots.txt."
    cause = f"This is not valid TOML: {message.partition(' (at ')[0]} in {quoted(shown.strip())}."
    return Refused(name, cause, remedy, line=line)


def _value_error(name: str, text: str, error: dict[str, Any]) -> Refused:
    path = error["loc"]
    in_group = path[0] == "group" and len(path) > 2
    key = str(path[2] if in_group else path[0])
    line = line_of(text, key, path[1] if in_group else None)
    if error["type"] == "extra_forbidden":
        return Refused(name, f"Unknown key {quoted(key)}.", _suggest(key, in_group), line=line)
    if error["type"] == "missing":
        remedy = 'Add agents = ["*"], or the names of the crawlers.'
        return Refused(name, "This [[group]] has no agents.", remedy, line=line)
    why = error["msg"].removeprefix("Value error, ").replace("Input", "it")
    why = why.replace("a valid tuple", "a list").replace("Tuple", "the list")
    cause = f"{key} cannot be {quoted(error['input'])}."
    return Refused(name, cause, f"Correct it: {why}.", line=line)


def _suggest(key: str, in_group: bool) -> str:
    if in_group and key in SiteFile.model_fields:
        return "Move it above the first [[group]]."
    if not in_group and key in GroupTable.model_fields:
        return "It belongs under a [[group]] line."
    known = list((GroupTable if in_group else SiteFile).model_fields)
    nearest = difflib.get_close_matches(key.lower(), known, n=1, cutoff=0.5)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"The keys are {', '.join(known)}."
