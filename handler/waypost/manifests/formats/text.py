"""One URL a line."""

from collections.abc import Iterable, Iterator

from waypost.manifests.columns import Batch, is_url_name
from waypost.manifests.streams import Lines
from waypost.reports import FileNote

# With the end-of-file mark of DOS, and the byte order marks that `cat` leaves mid-file.
BLANK = " \t\x0c\x1a\u00a0\u200b\ufeff"


def read_text(blocks: Iterable[Lines], note: FileNote) -> Iterator[Batch]:
    note.format = "text"
    for first, lines in blocks:
        if _need_no_tidying(lines):
            yield Batch(range(first, first + len(lines)), {"loc": lines})
            continue
        rows = {
            number: url
            for number, line in enumerate(lines, first)
            if (url := _unquoted(line.lstrip(BLANK).partition(" #")[0].rstrip(" \t\x1a")))
            and not url.startswith("#")
            and not (url[0] != "/" and ":" not in url and is_url_name(url))
        }
        yield Batch(list(rows), {"loc": list(rows.values())})


def _need_no_tidying(lines: list[str]) -> bool:
    # Every line sorts between these two, so shares any start that they share.
    ends = min(lines), max(lines)
    starts = ("/", "http:", "https:")
    are_urls = any(all(end.startswith(start) for end in ends) for start in starts)
    text = "".join(lines)
    return are_urls and " #" not in text and "\x1a" not in text


def _unquoted(line: str) -> str:
    if len(line) > 1 and line[0] == line[-1] and line[0] in "\"'":
        return line[1:-1].replace('""', '"')
    return line
