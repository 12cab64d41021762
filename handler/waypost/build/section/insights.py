"""Warnings that only the section as a whole can give."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator

from waypost.build.section.tally import Tally
from waypost.dates import w3c
from waypost.entries import Entries
from waypost.errors import quoted

NEARLY_ALL = 0.9
TOO_FEW_TO_TELL = 10
_SAMPLE = 4096
_BUILD_SECONDS = 3600


def watch_dates(blocks: Iterable[Entries], uploaded: int, tally: Tally) -> Iterator[Entries]:
    sample: list[str] = []
    stride = 1
    dated = 0
    for entries in blocks:
        dates = list(filter(None, entries.lastmods))
        sample += dates[-dated % stride :: stride]
        dated += len(dates)
        while len(sample) > _SAMPLE:
            sample, stride = sample[::2], stride * 2
        yield entries
    if dated < TOO_FEW_TO_TELL:
        return
    recently, today = w3c(uploaded - _BUILD_SECONDS), w3c(uploaded)[:10]
    # Times are compared to the minute, since a build takes a while.
    moments = Counter(
        "the time of the upload" if date >= recently or date == today else date[:16]
        for date in sample
        if "T" in date or date >= today
    )
    for moment, count in moments.most_common(1):
        if count >= NEARLY_ALL * len(sample):
            detail = f"{count / len(sample):.0%} of {dated:,} dates are {moment}"
            tally.warn("build_time_dates", "", detail)


def watch_slashes(blocks: Iterable[Entries], tally: Tally) -> Iterator[Entries]:
    # Earlier paths whose twin could still come: "/a" sorts before "/a-b", and "/a/" after.
    open_paths: list[str] = []
    for entries in blocks:
        paths = entries.paths
        if "/\n" in "\n".join([*paths, ""]):
            bare = {path[:-1] for path in paths if path[-1] == "/"}
            for path in sorted(bare.intersection([*open_paths, *paths])):
                place = entries.places[bisect_left(paths, path + "/")]
                tally.warn("slash_twins", place, f"{quoted(path)} and {quoted(path + '/')}")
        if paths:
            starts = (paths[-1][:end] for end in range(1, len(paths[-1]) + 1))
            own = [start for start in starts if paths[bisect_left(paths, start)] == start]
            open_paths = [*filter(paths[-1].startswith, open_paths), *own]
        yield entries
