"""The bytes of the files that are made on request."""

from waypost.catalog import Site
from waypost.dates import w3c
from waypost.limits import MAX_BODY_BYTES
from waypost.policy import Policy
from waypost.sitemaps.documents import render_index
from waypost.sitemaps.pages import Page


def robots_txt(site: Site, policy: Policy, local_origin: str = "") -> bytes:
    """`site` is the one whose rules apply: for an alias, its target."""
    origin = local_origin or policy.origin(site.host)
    return policy.robots_txt(origin, index=site.announced, news=bool(site.news)).encode()


def lone_page(site: Site) -> Page | None:
    """The page that is /sitemap.xml itself, if the host needs no index."""
    page = next(iter(site.pages.values())) if len(site.pages) == 1 else None
    return page if page and page.xml_bytes <= MAX_BODY_BYTES else None


def index_xml(site: Site, origin: str) -> bytes:
    return render_index(
        (f"{origin}/{name}.xml.gz", w3c(page.changed_at)) for name, page in site.pages.items()
    )
