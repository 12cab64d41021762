"""Sitemap XML, and the cutting of a section into pages."""
