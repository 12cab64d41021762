"""Read a manifest's files into a sorter."""

from collections.abc import Iterable, Iterator
from functools import partial

from waypost.build.guards import check_invalid_rows, check_size
from waypost.build.inputs import Manifest
from waypost.build.selecting import Selector
from waypost.build.sorting import Sorter
from waypost.build.tally import Tally
from waypost.build.workshop import Workshop
from waypost.manifests.reading import read_manifest
from waypost.manifests.unpacking import measure, unpacked
from waypost.reports import FileNote
from waypost.sources import extension_of

_ONE_ROW_A_LINE = ("txt", "jsonl", "ndjson")


def take_in(
    shop: Workshop, manifest: Manifest, selector: Selector, sorter: Sorter, tally: Tally
) -> None:
    ceiling = shop.ceiling
    # Packed sizes at first, each replaced by the true one as its file is opened.
    total = sum(file.size for file in manifest.files)
    done = 0
    check_size(manifest.name, ceiling, size=total)

    def counted(chunks: Iterable[bytes]) -> Iterator[bytes]:
        nonlocal done
        for chunk in chunks:
            shop.progress(f"Reading {manifest.name}", done, total)
            done += len(chunk)
            yield chunk

    for number, file in enumerate(manifest.files):
        note = FileNote(file.name)
        tally.files.append(note)
        with file.open() as stream:
            size = measure(stream, file.name, max_bytes=ceiling.bytes, max_lines=ceiling.rows)
            total += size.bytes - file.size
            # Less one, for a header.
            rows = size.lines - 1 if extension_of(file.name) in _ONE_ROW_A_LINE else 0
            check_size(manifest.name, ceiling, rows=rows, size=total)
            warn = partial(_warn, tally, number)
            for batch in read_manifest(counted(unpacked(stream, file.name)), note, warn):
                sorter.add(selector.select(number, batch))
                check_size(manifest.name, ceiling, rows=tally.rows)
                check_invalid_rows(tally, finished=False)
    for records in selector.dater.settled():
        sorter.add(records)


def _warn(tally: Tally, file: int, code: str, detail: str) -> None:
    tally.warn(code, f"{file}:1", detail)
