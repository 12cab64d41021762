"""Sort what is given to `publish` or `check` into settings and sections."""

import io
import json
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import IO, Any, TypeVar
from urllib.parse import unquote

import orjson

from waypost.errors import Misuse, Refusal, Refused, StoreError, quoted
from waypost.findings import Example, Finding
from waypost.hosts import WILDCARD
from waypost.keys import PARTS, local_section_of
from waypost.manifests.detect import head_and_whole
from waypost.manifests.manifest import File, text_of
from waypost.manifests.streams import unpacked
from waypost.reports import FileNote, Report
from waypost.settings.policy import DEFAULTS_FILE, ROBOTS_FILE, SITE_FILE

# A path to a file or a built site, an open binary file, or rows.
Source = str | os.PathLike[str] | Iterable[Any]
DEFAULT_SECTION = "pages"
_ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")
_Placed = TypeVar("_Placed", Example, Refusal)


@dataclass(slots=True)
class LocalInputs:
    settings: dict[str, str] = field(default_factory=dict)  # name: text
    sections: dict[str, list[File]] = field(default_factory=dict)
    # What the user called each settings file.
    paths: dict[str, str] = field(default_factory=dict)
    # For each folder, the HTML file behind each of its rows.
    folders: dict[str, list[str]] = field(default_factory=dict)

    def located(self, report: Report) -> Report:
        """Point at the user's own files: their settings, and a folder's pages."""

        def place(at: _Placed) -> _Placed:
            files = self.folders.get(at.file, ())
            if not at.line or at.line > len(files):
                return replace(at, file=self.paths.get(at.file, at.file))
            # A file's name may hold anything, and goes to a terminal.
            name = quoted(files[at.line - 1])[1:-1]
            return replace(at, file=at.file + name, line=None)

        def placed(findings: Iterable[Finding]) -> tuple[Finding, ...]:
            return tuple(replace(f, examples=tuple(map(place, f.examples))) for f in findings)

        # How a folder's rows were stored says nothing of how its pages were read.
        files = (
            FileNote(note.name, "HTML pages") if note.name in self.folders else note
            for note in report.files
        )
        return replace(
            report,
            files=tuple(files),
            refusal=report.refusal and place(report.refusal),
            left_out=placed(report.left_out),
            warnings=placed(report.warnings),
            cautions=placed(report.cautions),
        )


def collect_inputs(
    host: str,
    sources: Sequence[Source],
    section: str | None,
    stack: ExitStack,
    *,
    prefix: str | None = None,
    clean_urls: bool = False,
) -> LocalInputs:
    """`prefix` and `clean_urls` say where a folder's pages are served."""
    inputs = LocalInputs()
    named = [os.fspath(each) for each in sources if isinstance(each, str | os.PathLike)]
    if (prefix is not None or clean_urls) and not any(map(os.path.isdir, named)):
        flag = "--clean-urls" if prefix is None else "--prefix"
        raise Misuse(f"{flag} is for a folder of HTML, and none is given. Check the path.")
    manifests: list[tuple[Path | None, list[File]]] = []
    children: set[Path] = set()
    for argument in dict.fromkeys(named):
        if os.path.isdir(argument):
            # Imported late: the HTML parser is for this alone.
            from waypost.manifests.folder import Folder

            _check_is_manifest(host, argument, "")
            folder = Folder(argument, prefix, clean_urls=clean_urls)
            inputs.folders[folder.name] = folder.files
            manifests.append((None, [_copied(_json_lines(folder.rows()), folder.name, stack)]))
            continue
        file, path = _local_file(argument, stack), Path(argument)
        name = path.name.lower()
        if name in (SITE_FILE, ROBOTS_FILE):
            if inputs.paths.setdefault(name, argument) != argument:
                raise Misuse(f"{argument} and {inputs.paths[name]} are both {name}. Give one.")
            with file.open() as stream:
                inputs.settings[name] = text_of(stream, argument)
            continue
        _check_is_manifest(host, argument, name)
        file = _unzipped(file, host, stack)
        found = children_of(file, path)
        files = [file] if found is None else [_on_disk(str(each)) for each in found]
        manifests.append((None if argument.startswith("/dev/") else path, files))
        children.update(each.resolve() for each in found or ())
    for source in sources:
        if not isinstance(source, str | os.PathLike):
            _check_is_manifest(host, "rows", "")
            manifests.append((None, [_unzipped(_streamed(source, stack), host, stack)]))
    for given, files in manifests:
        # `sitemap*.xml` names an index and its children alike.
        if given and given.resolve() in children:
            continue
        name = section or _section_for(given)
        if name in inputs.sections and section is None:
            raise Misuse(
                f"{given or files[0].name} and {inputs.sections[name][0].name} would both be the "
                f"section {name}. Rename one, or make them one section with --section."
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


def _section_for(path: Path | None) -> str:
    name = local_section_of(path.name) if path else DEFAULT_SECTION
    if name is None:
        shown = quoted(str(path))
        raise Misuse(f"{shown} cannot name a section. Give --section a name in a-z and 0-9.")
    return name


def _local_file(argument: str, stack: ExitStack) -> File:
    if not Path(argument).is_fifo():
        return _on_disk(argument)
    with open(argument, "rb") as pipe:
        return _copied(iter(partial(pipe.read, 1 << 20), b""), argument, stack)


def _streamed(source: Iterable[Any], stack: ExitStack) -> File:
    if isinstance(source, io.BufferedIOBase | io.RawIOBase):
        return _copied(iter(partial(source.read, 1 << 20), b""), "stdin", stack)
    if isinstance(source, io.TextIOBase):
        texts = iter(partial(source.read, 1 << 20), "")
        return _copied((text.encode(errors="surrogatepass") for text in texts), "stdin", stack)
    if isinstance(source, bytes | dict) or not isinstance(source, Iterable):
        raise Misuse(f"{quoted(source)} is no source. Give a path, or an iterable of rows.")
    return _copied(_json_lines(source), "rows.jsonl", stack)


def _unzipped(file: File, host: str, stack: ExitStack) -> File:
    """A workbook's or zip's table of pages. Any other file is given back."""
    with file.open() as stream:
        if not stream.read(4).startswith(_ZIP_MAGIC):
            return file
        # Imported late so that other files do not wait for lxml.
        from waypost.manifests.archive import table_of_pages

        name, chunks = table_of_pages(stream, file.name, host)
        return _copied(chunks, name, stack)


def _json_lines(rows: Iterable[Any]) -> Iterator[bytes]:
    for row in rows:
        if isinstance(row, str):
            row = {"loc": row}
        elif hasattr(row, "_asdict"):
            row = row._asdict()
        elif isinstance(row, tuple | list):
            row = _named(row, rows)
        try:
            line = orjson.dumps(row, default=_plain)
        except orjson.JSONEncodeError:
            # Such as a lone surrogate, which the reader then reports with its row's number.
            line = json.dumps(row, default=_plain, skipkeys=True).encode()
        yield line + b"\n"


def _named(values: Sequence[Any], rows: Iterable[Any]) -> dict[str, Any]:
    # A database cursor names its columns.
    if columns := getattr(rows, "description", None):
        return dict(zip((column[0] for column in columns), values, strict=False))
    if len(values) != 1:
        raise Misuse(
            f"The row {quoted(values)} names no columns. Give mappings, or the cursor itself "
            "and not what fetchall() returns."
        )
    return {"loc": values[0]}


def _plain(value: Any) -> object:
    if hasattr(value, "keys"):
        return dict(value)
    if isinstance(value, set | frozenset):
        return sorted(map(str, value))
    return bytes(value).hex() if isinstance(value, bytes | memoryview) else str(value)


def _copied(chunks: Iterable[bytes], name: str, stack: ExitStack) -> File:
    """A stream can be read only once, and a manifest is read to check it and to upload it.

    Whatever the stream itself raises is the caller's, and passes through unchanged.
    """

    def on_disk(call: Any, *arguments: Any) -> Any:
        try:
            return call(*arguments)
        except OSError as error:
            raise StoreError(f"Cannot keep a copy of the input: {error}. Check TMPDIR.") from error

    def discard() -> None:
        with suppress(OSError):
            copy.close()

    copy = on_disk(tempfile.NamedTemporaryFile)
    stack.callback(discard)
    for chunk in chunks:
        on_disk(copy.write, chunk)
    on_disk(copy.flush)
    return _on_disk(copy.name, name)


def _on_disk(path: str, name: str | None = None) -> File:
    """A file that must stay as it is from now until it is uploaded."""

    def opened() -> IO[bytes]:
        try:
            return open(path, "rb")
        except OSError as error:
            raise Misuse(f"Cannot read {path}: {error.strerror}. Check the path.") from None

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
        head, whole = head_and_whole(unpacked(stream, file.name), FileNote(file.name))
        if not head.lstrip().startswith("<"):
            return None
        from waypost.manifests.formats.xml import read_index, root_of

        if root_of(head) != "sitemapindex":
            return None
        urls: dict[Path, str] = {}
        for line, url in read_index(whole, file.name):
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
