"""A host's settings once they are read and checked: all that serving and building need."""

from dataclasses import dataclass

from waypost.robots.format import ALLOW_ALL, BLOCK_ALL, with_sitemaps

SITE_FILE = "site.toml"
ROBOTS_FILE = "robots.txt"
DEFAULTS_FILE = "_defaults.toml"
INDEX_PATH = "/sitemap.xml"
NEWS_PATH = "/sitemap-news.xml"


@dataclass(frozen=True, slots=True)
class Policy:
    scheme: str = "https"
    crawl: bool = True
    alias_of: str | None = None
    timezone: str = "UTC"
    cache_seconds: int = 300
    sitemaps: tuple[str, ...] = ()
    old_sitemaps: tuple[str, ...] = ("/sitemap_index.xml", "/sitemap-index.xml", "/wp-sitemap.xml")
    rules: str = ALLOW_ALL
    # The Sitemap lines that an uploaded robots.txt brought with it.
    declared: tuple[str, ...] = ()
    # A digest of what decides a section's contents. It is stored, not derived, so that a
    # new code version never makes sections look out of date.
    basis: str = ""
    # A digest of the settings files, stored for the same reason.
    digest: str = ""

    def origin(self, host: str) -> str:
        return f"{self.scheme}://{host}"

    def robots_txt(self, origin: str, *, index: bool, news: bool) -> str:
        if not self.crawl:
            return BLOCK_ALL
        own = [origin + path for path, has in ((INDEX_PATH, index), (NEWS_PATH, news)) if has]
        urls = dict.fromkeys([*own, *self.sitemaps])
        return with_sitemaps(self.rules, [url for url in urls if url not in self.declared])
