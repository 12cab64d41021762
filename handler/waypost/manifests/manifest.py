"""A section's manifest as a build reads it: one file or many, local or in the store."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property, partial
from typing import IO

from waypost.digests import digest, digest_text
from waypost.errors import Refused, quoted
from waypost.keys import is_parts, parts_prefix, published_prefix
from waypost.limits import MAX_SETTINGS_BYTES
from waypost.manifests.streams import as_utf8
from waypost.reports import FileNote
from waypost.stores.base import Item, Store

# What Spark, Athena and Redshift write beside the data.
_NOT_DATA = re.compile(r"(?i)^[._]|\.(metadata|crc)$|-manifest\.csv$|manifest$|_\$folder\$$")


@dataclass(frozen=True, slots=True)
class File:
    name: str
    size: int
    open: Callable[[], AbstractContextManager[IO[bytes]]]


@dataclass(frozen=True)
class Manifest:
    name: str
    files: Sequence[File]
    uploaded: int
    # Parts of one export were written by one program. Files given separately may not have been.
    is_export: bool = False
    # Stored states may know a .parts manifest by this digest of its parts' keys and versions.
    listing_digest: str = ""

    @cached_property
    def digest(self) -> str:
        """Of the contents alone, so that it is the same in any copy of the store."""
        digests = []
        for file in self.files:
            with file.open() as stream:
                stream.seek(0)
                digests.append(digest(iter(partial(stream.read, 1 << 20), b"")))
        return digests[0] if len(digests) == 1 else digest_text(*digests)

    def has_digest(self, stored: str) -> bool:
        return bool(stored) and (stored == self.listing_digest or stored == self.digest)


def text_of(stream: IO[bytes], name: str) -> str:
    """A small file, such as site.toml, however it was saved."""
    stream.seek(0)
    data = stream.read(MAX_SETTINGS_BYTES + 1)
    if len(data) > MAX_SETTINGS_BYTES:
        cause = f"It is over {MAX_SETTINGS_BYTES:,} bytes, and robots.txt may be only 500 KiB."
        raise Refused(name, cause, "Check that it is the right file.")
    text = b"".join(as_utf8([data], FileNote(name))).decode().removesuffix("\x1a")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise Refused(name, "This is not a text file.", "Save it as plain text.", line=line)
    return text


@contextmanager
def stored_manifest(store: Store, host: str, item: Item) -> Iterator[Manifest]:
    with store.open(item.key, item.version) as stream:
        if not is_parts(item.key):
            file = File(item.name, item.size, lambda: nullcontext(stream))
            yield Manifest(item.name, [file], item.modified)
            return
        prefix = parts_prefix(text_of(stream, item.name), host, item.name)
    # "run-1" names that folder if there is one, and must not take in "run-10" as well.
    found = store.items(prefix.removesuffix("/") + "/") or store.items(prefix)
    parts = [part for part in found if not _NOT_DATA.search(part.name)]
    if not parts:
        remedy = f"Upload the parts first, then {item.name} again."
        raise Refused(item.name, f"There are no files under {quoted(prefix)}.", remedy, line=1)
    files = [
        File(part.key, part.size, partial(store.open, part.key, part.version)) for part in parts
    ]
    versions = digest_text(*(f"{part.key} {part.version}" for part in parts))
    is_export = not prefix.startswith(published_prefix(host))
    yield Manifest(item.name, files, item.modified, is_export, versions)
