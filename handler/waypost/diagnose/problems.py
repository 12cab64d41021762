"""What `verify` can find wrong. The codes are public: they appear in --json."""

PROBLEMS = {
    "unreachable": ("could not be fetched", "Check DNS, the certificate and any firewall."),
    "status": (
        "wrong status",
        "Answer 200. For robots.txt, 4xx means crawl everything and 5xx stops all crawling.",
    ),
    "missing_page": ("the index names a page that is missing", "Route /sitemap* to the origin."),
    "content_type": (
        "wrong content type",
        "Send text/plain for robots.txt, application/xml for XML and application/gzip for .gz.",
    ),
    "double_gzip": ("gzipped twice", "Stop the CDN or server from compressing .gz files."),
    "broken_gzip": (
        "the gzip data is broken",
        "Something treats the body as text. A REST API needs the binary media type */*.",
    ),
    "limit": ("over a limit", "Crawlers drop the excess or the whole file. Split or shorten it."),
    "invalid_xml": ("not a valid sitemap", "Check what the origin sends at this URL."),
    "invalid_url": ("not a full, escaped URL", "List absolute URLs, percent-encoded."),
    "invalid_date": ("invalid date", "Write 2026-09-14 or 2026-09-14T08:30:00Z, in the past."),
    "nested_index": ("an index names another index", "Name every page in one index."),
    "blocked_url": ("robots.txt blocks what is listed", "Allow it, or stop listing it."),
    "revalidation": (
        "conditional requests do not work",
        "Let ETag, If-None-Match and If-Modified-Since through, and forward no cookies.",
    ),
    "other_host": (
        "answers with another host's files",
        "Put the host in the CDN's cache key, and pass it to the origin.",
    ),
    "rewritten": (
        "not what was published",
        "Turn off the CDN's managed robots.txt or rewriting, and check which origin it uses.",
    ),
    "held_back": (
        "an earlier release is still served",
        "Wait for cache_seconds to pass, or invalidate the CDN's copy.",
    ),
    "incomplete": ("not everything was read", "Give a longer --timeout."),
}
