"""Put what `publish` has accepted under sites/, in place of what it replaces."""

from collections.abc import Sequence
from contextlib import suppress
from typing import IO

from waypost.build.desk import Desk
from waypost.build.inputs import EXPORTS, OWN_EXPORTS, Manifest, parts_prefix
from waypost.build.section.building import Outcome
from waypost.build.workshop import new_id
from waypost.errors import Refused, StoreError
from waypost.sources import PARTS, SITES, extension_of, is_parts
from waypost.stores.base import Item

_EXTENSIONS = {"text": "txt", "JSON Lines": "jsonl", "JSON": "json", "XML": "xml", "TSV": "tsv"}


def upload_settings(desk: Desk, name: str, text: str) -> str:
    return _replace(desk, name, text.encode(), desk.snapshot.sources.settings.get(name, ()))


def upload_manifest(desk: Desk, manifest: Manifest, outcome: Outcome) -> str:
    """Put a manifest under sites/, and return its version there."""
    store, section = desk.shop.store, outcome.order.name
    desk.shop.progress(f"Uploading {manifest.name}", 0, 1)
    old = desk.refresh().sources.sections.get(section, ())
    stale = [part for item in old if is_parts(item) for part in own_parts(desk, item)]
    names = [_stored_name(note.name, note.format) for note in outcome.report.files]
    if len(manifest.files) == 1:
        with manifest.files[0].open() as stream:
            version = _replace(desk, section + names[0], stream, old)
    else:
        prefix = f"{EXPORTS}{desk.host}/{OWN_EXPORTS}{section}-{new_id()}/"
        for number, (file, name) in enumerate(zip(manifest.files, names, strict=True)):
            with file.open() as stream:
                store.put(f"{prefix}{number:05}{name}", stream)
        version = _replace(desk, f"{section}.{PARTS}", f"{prefix}\n".encode(), old)
    with suppress(StoreError):
        for part in stale:
            store.delete(part.key)
    return version


def _stored_name(name: str, format_: str) -> str:
    extension = extension_of(name) or _EXTENSIONS.get(format_, "csv")
    return f".{extension}.gz" if name.lower().endswith(".gz") else f".{extension}"


def own_parts(desk: Desk, item: Item) -> list[Item]:
    blob = desk.shop.store.read(item.key)
    try:
        prefix = parts_prefix(blob.data.decode(errors="replace") if blob else "", desk.host, "")
    except Refused:
        return []
    is_ours = prefix.startswith(f"{EXPORTS}{desk.host}/{OWN_EXPORTS}{item.name.split('.')[0]}-")
    return desk.shop.store.items(prefix) if is_ours else []


def _replace(desk: Desk, name: str, body: bytes | IO[bytes], old: Sequence[Item]) -> str:
    key = f"{SITES}{desk.host}/{name}"
    version = desk.shop.store.put(key, body)
    # Second, or the section would be missing for a moment.
    for item in old:
        if item.key != key:
            desk.shop.store.delete(item.key)
    return version
