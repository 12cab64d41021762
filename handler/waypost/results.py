"""What the client's methods return. These fields are public: they are those of --json."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from waypost.diagnose.diff import ChangedSetting, Diff
from waypost.diagnose.status import HostStatus
from waypost.errors import Refusal
from waypost.releases.indexnow import Call
from waypost.reports import Report
from waypost.sitemaps.diff import Change

if TYPE_CHECKING:
    from waypost.diagnose.verify.crawler import HostCheck


@dataclass(frozen=True, slots=True)
class PublishResult:
    ok: bool
    host: str
    reports: list[Report]
    release: int | None = None  # None if nothing went live
    # Sections for which a newer upload arrived before ours went live.
    superseded: tuple[str, ...] = ()
    # What the settings files change: robots.txt as a unified diff, and the other keys.
    robots: str = ""
    settings: Sequence[ChangedSetting] = ()
    diff: Diff | None = None
    notes: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class CheckAllResult:
    ok: bool
    hosts: list[PublishResult]
    errors: list[str]


@dataclass(frozen=True, slots=True)
class HostRefusal:
    host: str
    refusal: Refusal


@dataclass(frozen=True, slots=True)
class BuildResult:
    ok: bool
    reports: list[Report]
    refusals: list[HostRefusal]
    errors: list[str]
    hosts: list[str]
    indexnow: list[Call]


@dataclass(frozen=True, slots=True)
class StatusResult:
    ok: bool
    hosts: list[HostStatus]
    strays: list[Refusal]
    errors: list[str]


@dataclass(frozen=True, slots=True)
class RollbackResult:
    ok: bool
    host: str
    release: int | None  # None for a dry run
    changes: Mapping[str, Change]
    to: int | None
    is_change: bool
    diff: Diff | None = None
    notes: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class Skipped:
    host: str
    reason: str


@dataclass(frozen=True, slots=True)
class RollbackAllResult:
    ok: bool
    hosts: list[RollbackResult]
    skipped: list[Skipped]
    errors: list[str]
    notes: list[str]


@dataclass(frozen=True, slots=True)
class VerifyResult:
    ok: bool
    hosts: list["HostCheck"]
