"""Prints the seconds that Django's sitemap view takes, with its items already in memory."""

import json
import sys
import time
from datetime import datetime

import django
from django.conf import settings
from django.contrib.sitemaps import Sitemap, views
from django.test import RequestFactory

settings.configure(
    INSTALLED_APPS=["django.contrib.sitemaps"],
    TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True}],
    ALLOWED_HOSTS=["*"],
)
django.setup()
with open(sys.argv[1], "rb") as file:
    ROWS = [
        (row["loc"].removeprefix("https://example.com"), datetime.fromisoformat(row["lastmod"]))
        for row in map(json.loads, file)
    ]


class Pages(Sitemap):
    def items(self):
        return ROWS

    def location(self, item):
        return item[0]

    def lastmod(self, item):
        return item[1]


began = time.perf_counter()
response = views.sitemap(RequestFactory().get("/sitemap.xml"), {"pages": Pages}).render()
print(time.perf_counter() - began)
assert response.content.count(b"<url>") == len(ROWS)
