"""robots.txt and sitemaps for many hosts, from URL manifests in object storage."""
