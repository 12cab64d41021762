"""Find the local files that a sitemap index names. Nothing is ever fetched."""

import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from waypost.build.inputs import File
from waypost.errors import Refused, quoted
from waypost.manifests.reading import head_and_rest
from waypost.manifests.unpacking import unpacked
from waypost.reports import FileNote


def children_of(file: File, path: Path) -> list[Path] | None:
    """None if the file is no index."""
    with file.open() as stream:
        head, rest = head_and_rest(unpacked(stream, file.name), FileNote(file.name))
        if not head.lstrip().startswith("<"):
            return None
        from waypost.manifests.xml_sitemaps import read_index, root_of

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
