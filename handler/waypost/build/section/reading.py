"""Go through a manifest's files, within the ceiling, on two cores where that pays."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack

from waypost.build.guards import check_size
from waypost.build.inputs import Manifest
from waypost.build.section.helper import OURS, THEIRS, helping
from waypost.build.section.intake import Intake, Terms
from waypost.build.section.tally import Tally
from waypost.build.workshop import Workshop
from waypost.manifests.columns import meaning_of
from waypost.manifests.shares import WHOLE
from waypost.manifests.unpacking import measure
from waypost.reports import FileNote
from waypost.sources import extension_of

_ONE_ROW_A_LINE = ("txt", "jsonl", "ndjson")
# Starting the helper takes as long as reading about half of this.
_HELP_FROM_BYTES = 20_000_000


def sorted_records(
    shop: Workshop, manifest: Manifest, terms: Terms, tally: Tally, stack: ExitStack
) -> Iterator[list[str]]:
    ceiling = shop.ceiling
    ours, theirs = (stack.enter_context(tempfile.TemporaryFile()) for _ in range(2))  # noqa: SIM115
    intake = Intake(terms, tally, ours, stack)
    # Packed sizes at first, each replaced by the true one as its file is opened.
    total = sum(file.size for file in manifest.files)
    done = 0

    def watch(count: int) -> None:
        nonlocal done
        check_size(manifest.name, ceiling, rows=tally.rows, size=total)
        shop.progress(f"Reading {manifest.name}", min(done, total), total)
        done += count

    for file in manifest.files:
        watch(0)
        tally.files.append(FileNote(file.name))
        with file.open() as stream:
            size = measure(stream, file.name, max_bytes=ceiling.bytes, max_lines=ceiling.rows)
            total += size.bytes - file.size
            # Less one, for a header.
            rows = size.lines - 1 if extension_of(file.name) in _ONE_ROW_A_LINE else 0
            check_size(manifest.name, ceiling, rows=rows, size=total)
            if size.bytes < _HELP_FROM_BYTES or os.cpu_count() == 1:
                intake.read(stream, WHOLE, watch)
            else:
                with helping(intake, stream, theirs) as result:
                    intake.read(stream, OURS, watch)
                    if read := result():
                        intake.take_over(read)
                    else:
                        intake.read(stream, THEIRS, watch)
        _warn_of_columns(tally)
    watch(0)
    return intake.sorted_blocks()


def _warn_of_columns(tally: Tally) -> None:
    place, note = str(len(tally.files) - 1), tally.files[-1]
    for name in note.ignored if note.has_header is False else ():
        tally.warn("ambiguous_column", place, f"{name} has no name")
    meanings = {name: meaning_of(name) for name in note.ignored}
    if names := [name for name, each in meanings.items() if each and each.field == "priority"]:
        tally.warn("priority_ignored", place, f"it has {' and '.join(sorted(names))}")
