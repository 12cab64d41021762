"""Sort the files given to `publish` or `check` into settings and sections."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO
from urllib.parse import unquote

from waypost.errors import Misuse, Refused, StoreError, quoted
from waypost.hosts import WILDCARD
from waypost.keys import PARTS, section_name
from waypost.manifests.detect import head_and_rest
from waypost.manifests.manifest import File, text_of
from waypost.manifests.streams import unpacked
from waypost.reports import FileNote
from waypost.settings.policy import DEFAULTS_FILE, ROBOTS_FILE, SITE_FILE

STDIN = "-"
_STDIN_SECTION = "pages"


@dataclass(slots=True)
class LocalInputs:
    settings: dict[str, str] = field(default_factory=dict)  # name: text
    sections: dict[str, list[File]] = field(default_factory=dict)
    # What the user called each settings file.
    paths: dict[str, str] = field(default_factory=dict)


def collect_inputs(
    host: str, arguments: Sequence[str], section: str | None, stdin: IO[bytes], stack: ExitStack
) -> LocalInputs:
    inputs = LocalInputs()
    manifests: dict[str, list[File]] = {}
    children: set[Path] = set()
    for argument in dict.fromkeys(arguments):
        file = _local_file(argument, stdin, stack)
        name = Path(argument).name.lower()
        if name in (SITE_FILE, ROBOTS_FILE):
            if inputs.paths.setdefault(name, argument) != argument:
                raise Misuse(f"{argument} and {inputs.paths[name]} are both {name}. Give one.")
            with file.open() as stream:
                inputs.settings[name] = text_of(stream, argument)
            continue
        _check_is_manifest(host, argument, name)
        paths = children_of(file, Path(argument))
        manifests[argument] = [file] if paths is None else [_on_disk(str(p)) for p in paths]
        children.update(path.resolve() for path in paths or ())
    for argument, files in manifests.items():
        # `sitemap*.xml` names an index and its children alike.
        if Path(argument).resolve() in children:
            continue
        name = _section_for(argument, section)
        if name in inputs.sections and section is None:
            raise Misuse(
                f"{argument} and {inputs.sections[name][0].name} would both be the section "
                f"{name}. Rename one, or make them one section with --section."
            )
        inputs.sections.setdefault(name, []).extend(files)
    return inputs


def _check_is_manifest(host: str, argument: str, name: str) -> None:
    if name == DEFAULTS_FILE:
        raise Misuse(f"{argument} belongs to every host. Copy it to sites/{DEFAULTS_FILE}.")
    if name.endswith((".toml", ".toml.txt")) or (
        name.startswith("robots") and name.endswith(".txt")
    ):
        raise Misuse(f"{argument} looks like settings. Name it {SITE_FILE} or {ROBOTS_FILE}.")
    if name.endswith(f".{PARTS}"):
        raise Misuse(f"Copy {argument} to sites/{host}/, or publish its files with --section.")
    if host.startswith(WILDCARD):
        cause = "A wildcard serves robots.txt only."
        raise Refused(argument, cause, "Publish this under the host whose URLs it lists.")


def _section_for(argument: str, section: str | None) -> str:
    if section is None and (argument == STDIN or argument.startswith("/dev/")):
        return _STDIN_SECTION
    stem = Path(argument.removesuffix(".gz")).stem
    name = section or section_name(stem)
    # Two names in Japanese would both become "--", and one would replace the other.
    if name is None or not (section or name.strip("-")):
        raise Misuse(f"{quoted(stem)} cannot name a section. Give --section a name in a-z and 0-9.")
    return name


def _local_file(argument: str, stdin: IO[bytes], stack: ExitStack) -> File:
    if argument != STDIN and not Path(argument).is_fifo():
        return _on_disk(argument)
    # A pipe can be read only once, and a manifest is read to check it and again to upload it.
    try:
        copy = stack.enter_context(tempfile.NamedTemporaryFile())  # noqa: SIM115
        with nullcontext(stdin) if argument == STDIN else open(argument, "rb") as source:
            shutil.copyfileobj(source, copy, 1 << 20)
        copy.flush()
    except OSError as error:
        raise StoreError(f"Cannot keep a copy of the input: {error}. Check TMPDIR.") from error
    return _on_disk(copy.name, "stdin" if argument == STDIN else argument)


def _on_disk(path: str, name: str | None = None) -> File:
    """A file that must stay as it is from now until it is uploaded."""

    def opened() -> IO[bytes]:
        try:
            return open(path, "rb")
        except OSError as error:
            remedy = "Name the files in it." if os.path.isdir(path) else "Check the path."
            raise Misuse(f"Cannot read {path}: {error.strerror}. {remedy}") from None

    with opened() as stream:
        size, modified = _size_and_time(stream)

    @contextmanager
    def unchanged() -> Iterator[IO[bytes]]:
        with opened() as stream:
            check(stream)
            yield stream
            check(stream)

    def check(stream: IO[bytes]) -> None:
        if _size_and_time(stream) != (size, modified):
            cause = "It changed while it was being published."
            raise Refused(path, cause, "Let the export finish first.")

    return File(name or path, size, unchanged)


def _size_and_time(stream: IO[bytes]) -> tuple[int, int]:
    status = os.fstat(stream.fileno())
    return status.st_size, status.st_mtime_ns


def children_of(file: File, path: Path) -> list[Path] | None:
    """None if the file is no index."""
    with file.open() as stream:
        head, rest = head_and_rest(unpacked(stream, file.name), FileNote(file.name))
        if not head.lstrip().startswith("<"):
            return None
        from waypost.manifests.formats.xml import read_index, root_of

        if root_of(head) != "sitemapindex":
            return None
        urls: dict[Path, str] = {}
        for line, url in read_index(head, rest, file.name):
            child = next((each for each in _places(path.parent, url) if _is_file(each)), None)
            if child is None or (child.name == path.name and child.parent == path.parent):
                cause = f"It names {quoted(url)}, which is not beside it."
                remedy = "Save each sitemap that it names in the same folder, under its own name."
                raise Refused(file.name, cause, remedy, line=line)
            if urls.setdefault(child, url) != url:
                cause = f"{quoted(url)} and {quoted(urls[child])} both lead to {child}."
                raise Refused(file.name, cause, "Keep their folders when saving them.", line=line)
    if not urls:
        raise Refused(file.name, "This index names no sitemap.", "Check the export.", line=1)
    return list(urls)


def _places(folder: Path, url: object) -> Iterator[Path]:
    """The URL's whole path under the folder, then ever shorter endings of it."""
    path, _, query = re.sub(r"(?i)^(https?:)?//[^/]*", "", str(url)).partition("?")
    names = [name for name in unquote(path).split("/") if name not in ("", ".", "..")]
    for first in range(len(names)):
        name = "/".join(names[first:])
        # wget keeps the query in the name, and a download may or may not be unzipped.
        spellings = [f"{name}?{query}"] if query else []
        for spelling in (*spellings, name, name + ".gz", name.removesuffix(".gz")):
            yield folder / spelling


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:
        return False
