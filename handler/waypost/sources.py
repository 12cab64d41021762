"""What users have put under sites/ for one host."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from waypost.digests import digest_text
from waypost.hosts import WILDCARD, is_site, normalise_site
from waypost.limits import MAX_SECTION_NAME_CHARS
from waypost.policy import DEFAULTS_FILE, ROBOTS_FILE, SITE_FILE
from waypost.stores.base import Item, Store
from waypost.stores.directory import TEMPORARY

SITES = "sites/"
DEFAULTS_KEY = SITES + DEFAULTS_FILE
EXTENSIONS = ("txt", "jsonl", "ndjson", "json", "csv", "tsv", "xml")
PARTS = "parts"
_MANIFEST = re.compile(rf"(?is)([^.].*?)\.(?:({'|'.join(EXTENSIONS)})(?:\.gz)?|{PARTS})")
# Office's lock files, and settings as Notepad and browsers misname them.
_NO_MANIFEST = re.compile(r"(?is)~\$.*|.*\.toml\.txt|robots(\.txt| ?\(\d+\)|( -)? copy)\.txt")


@dataclass(frozen=True, slots=True)
class Sources:
    """Where a name has several files, that is an error for the build to report."""

    settings: Mapping[str, Sequence[Item]]
    sections: Mapping[str, Sequence[Item]]
    strays: Sequence[Item] = ()

    @property
    def exist(self) -> bool:
        return bool(self.sections or self.settings.keys() - {DEFAULTS_FILE})

    @property
    def settings_items(self) -> list[Item]:
        return [item for name in sorted(self.settings) for item in self.settings[name]]


def list_sources(store: Store, host: str) -> Sources:
    settings: dict[str, list[Item]] = {}
    sections: dict[str, list[Item]] = {}
    strays = []
    folder = f"{SITES}{host}/"
    for item in store.items(folder):
        name = item.key.removeprefix(folder)
        if name.lower() in (SITE_FILE, ROBOTS_FILE):
            settings.setdefault(name.lower(), []).append(item)
        elif (section := section_of(name)) and not host.startswith(WILDCARD):
            sections.setdefault(section, []).append(item)
        elif not name.startswith(TEMPORARY):
            strays.append(item)
    if defaults := store.stat(DEFAULTS_KEY):
        settings[DEFAULTS_FILE] = [defaults]
    return Sources(settings, sections, strays)


def why_stray(key: str) -> tuple[str, str] | None:
    """The cause and remedy, for a key under sites/ that no build will read."""
    host, slash, name = key.removeprefix(SITES).partition("/")
    if key == DEFAULTS_KEY or (name.lower() in (SITE_FILE, ROBOTS_FILE) and is_site(host)):
        return None
    if not slash:
        return "It is in no host's folder.", f"Move it to {SITES}<host>/."
    if not is_site(host):
        right = normalise_site(host)
        remedy = f"Move it to {SITES}{right}/." if right else "Name the folder after the host."
        return "Its folder is not a host name in lower case and punycode.", remedy
    if "/" in name:
        return "Folders under a host are not read.", f"Move it up, or use a .{PARTS} file."
    if section_of(name) is None:
        return (
            f"It is not {SITE_FILE}, {ROBOTS_FILE} or a manifest.",
            f"A manifest's name has up to {MAX_SECTION_NAME_CHARS} characters, "
            f"then one of .{', .'.join(EXTENSIONS)}, and perhaps .gz.",
        )
    if host.startswith(WILDCARD):
        return "A wildcard serves robots.txt only.", "Move it to the host whose URLs it lists."
    return None


def version_of(items: Sequence[Item]) -> str:
    # A .parts file is uploaded again, unchanged, to say that its parts have changed.
    return digest_text(
        *(f"{item.key} {item.version} {item.modified if is_parts(item) else ''}" for item in items)
    )


def is_parts(item: Item) -> bool:
    return item.key.lower().endswith(f".{PARTS}")


def section_of(file_name: str) -> str | None:
    """None for what is no manifest, such as a hidden file."""
    match = _MANIFEST.fullmatch(file_name)
    if match is None or "/" in file_name or _NO_MANIFEST.fullmatch(file_name):
        return None
    return section_name(match[1])


def section_name(stem: str) -> str | None:
    name = re.sub(r"[^a-z0-9_-]", "-", stem.lower())
    return name if 0 < len(name) <= MAX_SECTION_NAME_CHARS else None


def extension_of(file_name: str) -> str:
    """The format that a name claims, or "" if it claims none."""
    extension = file_name.lower().removesuffix(".gz").rpartition(".")[2]
    return extension if extension in EXTENSIONS else ""
