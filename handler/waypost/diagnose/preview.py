"""The page at / in local mode."""

import re
import time
from collections.abc import Iterator
from html import unescape
from itertools import islice
from typing import Any
from urllib.parse import parse_qsl, unquote, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined

from waypost.dates import w3c
from waypost.diagnose.explain import explain
from waypost.diagnose.status import host_status, strays_outside_hosts
from waypost.entries import Entry
from waypost.errors import Misuse, Refused, StoreError, locate
from waypost.findings import ADVICE
from waypost.hosts import WILDCARD, is_site
from waypost.limits import PageLimits
from waypost.robots.matcher import GOOGLEBOT
from waypost.settings.policy import resolve_alias
from waypost.sitemaps.format import entry_of
from waypost.state.objects import locate_place, read_left_out, read_page, read_report
from waypost.state.snapshots import Snapshot, all_hosts
from waypost.stores.base import Store
from waypost.web.documents import robots_txt
from waypost.web.host_cache import CachedHost, Sync
from waypost.web.http import Request, Response

_ROWS = 100
_HEADERS = [
    (b"content-type", b"text/html; charset=utf-8"),
    (b"cache-control", b"no-store"),
    (b"content-security-policy", b"default-src 'none'; style-src 'unsafe-inline'; img-src data:"),
    (b"x-robots-tag", b"noindex"),
]
_templates = Environment(
    loader=PackageLoader("waypost.diagnose"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(number="{:,}".format, time=w3c)
_templates.globals.update(link=lambda **query: f"/?{urlencode(query)}", locate=locate)

_View = tuple[str, dict[str, Any]]  # a template, and what it shows


def show(store: Store, label: str, sync: Sync, request: Request, query_string: bytes) -> Response:
    query = dict(parse_qsl(query_string.decode(errors="replace"), keep_blank_values=True))
    is_site_address = ".localhost" in request.local_origin
    host = query.get("host", request.host if is_site_address else "")
    first = query.get("from", "")
    skip = int(first) if first.isascii() and first.isdigit() and len(first) < 10 else 0
    port = request.local_origin.rpartition("]")[2].removeprefix("http:").partition(":")[2]
    status = 200
    try:
        name, values = _view(store, sync, host, query, skip)
    except (Refused, StoreError) as error:
        status = 404 if isinstance(error, Refused) else 503
        name, values = "error.html", {"message": str(error)}
    body = _templates.get_template(name).render(
        values, store=label, host=host, skip=skip, step=_ROWS, port=port
    )
    content = body.encode(errors="backslashreplace")
    return Response(status, [*_HEADERS, (b"content-length", b"%d" % len(content))], content)


def _view(store: Store, sync: Sync, host: str, query: dict[str, str], skip: int) -> _View:
    if not host:
        return _hosts(store, sync, skip)
    snapshot = sync(host, True) if is_site(host) else None
    if snapshot is None or not (snapshot.is_known or snapshot.version):
        raise Refused(host, "It is not in this store.", "Pick one of the hosts.")
    if "page" in query:
        return _urls(store, snapshot, query["page"], skip)
    if "left_out" in query:
        return _left_out(store, snapshot, query["left_out"], skip)
    return _host(store, sync, snapshot, query)


def _hosts(store: Store, sync: Sync, skip: int) -> _View:
    hosts = all_hosts(store)
    snapshots = [sync(host, True) for host in hosts[skip : skip + _ROWS]]
    statuses = [host_status(store, each, time.time(), reports=False) for each in snapshots]
    return "hosts.html", {
        "statuses": statuses,
        "total": len(hosts),
        "strays": strays_outside_hosts(store),
    }


def _host(store: Store, sync: Sync, snapshot: Snapshot, query: dict[str, str]) -> _View:
    source, _ = resolve_alias(snapshot, lambda name: sync(name, False)) or (None, None)
    site = CachedHost.of(source.host, source.state) if source else None
    address = snapshot.host.replace(WILDCARD, "any.")
    url, agent = query.get("url", "").strip(), query.get("agent", "").strip() or GOOGLEBOT
    explanation = mistake = None
    try:
        if url:
            explanation = explain(store, address + url if url.startswith("/") else url, agent)
    except (Misuse, Refused) as error:
        mistake = str(error)
    return "host.html", {
        "status": host_status(store, snapshot, time.time(), reports=True),
        "address": address,
        "robots": robots_txt(site, site.policy).decode() if site and site.policy else None,
        "pages": snapshot.state.live.pages,
        "has_news": bool(site and site.news) and source is snapshot,
        "limits": PageLimits(),
        "url": url,
        "agent": agent,
        "explanation": explanation,
        "mistake": mistake,
    }


def _urls(store: Store, snapshot: Snapshot, name: str, skip: int) -> _View:
    page = snapshot.state.live.pages.get(name)
    if page is None:
        raise Refused(name, "The live release has no such page.", "Pick one from the host's list.")
    entries = [entry_of(line) for line in read_page(store, page)[skip : skip + _ROWS]]
    rows = [(each.path, _readable(each.path), each.lastmod, _extras(each)) for each in entries]
    return "urls.html", {"name": name, "total": page.urls, "rows": rows}


def _readable(path: str) -> str:
    """/café for /caf%C3%A9, unless decoding would hide something."""
    text = unquote(path)
    return text if text.isprintable() and "\ufffd" not in text and "%2F" not in path else path


def _extras(entry: Entry) -> Iterator[str]:
    if languages := re.findall(r'hreflang="([^"]+)"', entry.extensions):
        yield "alternates: " + ", ".join(languages)
    if images := entry.extensions.count("<image:image>"):
        yield f"images: {images:,}"
    for title in re.findall(r"<video:title>([^<]*)", entry.extensions):
        yield "video: " + unescape(title)


def _left_out(store: Store, snapshot: Snapshot, name: str, skip: int) -> _View:
    section = snapshot.state.live.sections.get(name)
    report = read_report(store, section.report) if section else None
    if section is None or report is None:
        raise Refused(name, "The live release has no such section.", "Pick one from the host.")

    def rows() -> Iterator[tuple[str, str, str]]:
        for row in islice(read_left_out(store, section.left_out), skip, skip + _ROWS):
            place = locate_place(row.place, report.files)
            yield locate(*place) if place else "", ADVICE[row.code][0], row.detail

    return "left_out.html", {"name": name, "total": report.rows - report.listed, "rows": [*rows()]}
