import json
import sys

from xml_sitemap_writer import XMLSitemap

ORIGIN = "https://example.com"

with open(sys.argv[1], "rb") as rows, XMLSitemap(sys.argv[2], ORIGIN) as sitemap:
    for row in map(json.loads, rows):
        sitemap.add_url(row["loc"].removeprefix(ORIGIN), lastmod=row["lastmod"])
print(len(sitemap))
