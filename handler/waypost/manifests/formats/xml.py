"""XML sitemaps, indexes and feeds. Names count and namespaces do not: many are wrong."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from lxml import etree

from waypost.errors import Refused, quoted
from waypost.limits import MAX_ROW_CHARS
from waypost.manifests.batch import Batch, from_objects
from waypost.manifests.formats.feeds import FEEDS, ITEMS, VOCABULARY, item_row, local_name
from waypost.manifests.streams import Shard, row_too_long
from waypost.manifests.templates import Templates
from waypost.reports import FileNote

_PROLOG = re.compile(r"(?:\s+|<\?.*?\?>|<!--.*?-->)*+", re.DOTALL)
_ROOT = re.compile(r"<(!doctype\s+)?(?:[\w.-]+:)?([\w.-]+)", re.IGNORECASE)
_DECLARATION = re.compile(r"<\?xml\s[^>]*>")
_LISTS = {"image": "images", "video": "videos", "link": "alternates"}


Element = etree._Element


def root_of(head: str) -> str:
    """The name of the first element, given the start of a document."""
    prolog = _PROLOG.match(head)
    match = _ROOT.match(head, prolog.end() if prolog else 0)
    if match is None:
        return ""
    return "!doctype" if match[1] and match[2].lower() != "html" else match[2].lower()


def read_xml(
    head: str, rest: Iterable[str], note: FileNote, shard: Shard, templates: Templates
) -> Iterator[Batch]:
    root = root_of(head)
    note.format, parent = FEEDS.get(root, ("XML", "urlset"))
    if root != "urlset" and root not in FEEDS:
        raise Refused(note.name, *_not_a_sitemap(root), line=1)
    row, vocabulary = (item_row, VOCABULARY) if root in FEEDS else (_row, None)
    for elements in shard.of(_children(head, rest, note.name, parent)):
        if root in FEEDS:
            elements = [each for each in elements if local_name(each.tag) in ITEMS]
        lines = [element.sourceline or 0 for element in elements]
        yield from_objects(lines, list(map(row, elements)), note, templates, vocabulary)


def read_index(head: str, rest: Iterable[str], name: str) -> Iterator[tuple[int, str]]:
    """The line and URL of each sitemap that an index names."""
    for elements in _children(head, rest, name, "sitemapindex"):
        for element in elements:
            yield element.sourceline or 0, _row(element).get("loc", "")


def _not_a_sitemap(root: str) -> tuple[str, str]:
    if root == "sitemapindex":
        return (
            "This is a sitemap index, which holds no pages itself.",
            "Upload the sitemaps that it names, or run waypost publish with those beside it.",
        )
    if root == "!doctype":
        return "It has a DOCTYPE, whose entities are not read.", "Remove the DOCTYPE."
    if root in ("html", "head", "body", "br", "b"):
        return "This is an HTML page, not a sitemap.", "Check that the export did not fail."
    cause = f"The XML starts with {quoted(root)}, not urlset, rss or feed."
    return cause, "Upload a sitemap, a feed or a URL list."


def _children(head: str, rest: Iterable[str], name: str, parent: str) -> Iterator[list[Element]]:
    """That element's finished children, a few at a time, each dropped once it is used."""
    parser = etree.XMLPullParser(
        events=["start"],
        tag=f"{{*}}{parent}",
        encoding="utf-8",
        resolve_entities=False,
        no_network=True,
        remove_comments=True,
        remove_pis=True,
    )
    # Space before the declaration is an error in XML, and the text is decoded already.
    head = _DECLARATION.sub(lambda found: "\n" * found[0].count("\n"), head, count=1)
    root = None
    unfinished = 0
    try:
        for text in chain([head], rest):
            parser.feed(text.encode(errors="replace"))
            # With entities off, lxml stops at an undefined one without raising.
            for fault in parser.feed_error_log.filter_from_fatals():
                raise _broken(name, fault.message, fault.line)
            started = [element for _, element in parser.read_events()]
            root = started[0] if root is None and started else root
            unfinished += len(text)
            if root is not None and len(root) > 1:
                yield root[:-1]
                del root[:-1]
                unfinished = 0
            elif unfinished > MAX_ROW_CHARS:
                raise row_too_long(
                    name, (root is not None and len(root) and root[0].sourceline) or 1
                )
        whole = parser.close()
        # A feed may have several channels.
        parents = whole.findall(f"{{*}}{parent}") if parent == "channel" else []
        yield [child for each in parents or [whole] for child in each]
    except etree.XMLSyntaxError as error:
        raise _broken(name, error.msg, error.lineno) from None


def _broken(name: str, message: str, line: int | None) -> Refused:
    why = re.sub(r"(?s),? (use XML_PARSE_HUGE.*|line \d+, column \d+)", "", message).strip()
    remedy = "Write & as &amp;." if "ntity" in why else "Correct it, or export it again."
    return Refused(name, f"The XML is cut off or broken: {why}.", remedy, line=line or 1)


def _row(url: Element) -> dict[str, Any]:
    row: dict[str, Any] = {}
    for child in url:
        name = local_name(child.tag)
        if name == "link":
            if child.get("hreflang") is not None:
                row.setdefault("alternates", []).append(dict(child.attrib))
        elif name in _LISTS:
            row.setdefault(_LISTS[name], []).append(_value(child))
        elif name == "news":
            row[name] = _value(child)
        elif name == "loc" and (name in row or len(child)):
            # Taking the first, or the text before the markup, would list a wrong URL.
            row[name] = [row.get(name), "".join(child.itertext())]
        else:
            row[name] = (child.text or "").strip()
    if "loc" not in row and (text := (url.text or "").strip()):
        row["loc"] = text
    return row


def _value(element: Element) -> Any:
    text = (element.text or "").strip()
    name = local_name(element.tag)
    if name in ("title", "description"):
        return "".join(element.itertext())
    if not len(element):
        has_attributes = name in ("restriction", "platform", "uploader")
        return {**element.attrib, "value": text} if has_attributes else text
    fields: dict[str, Any] = {}
    for child in element:
        if (name := local_name(child.tag)) == "tag":
            fields.setdefault(name, []).append(_value(child))
        else:
            fields.setdefault(name, _value(child))
    return fields
