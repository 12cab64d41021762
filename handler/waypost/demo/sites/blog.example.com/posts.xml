<?xml version="1.0" encoding="UTF-8"?>
<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">
  <url><loc>https://blog.example.com/</loc><lastmod>2025-10-28</lastmod></url>
  <url><loc>https://blog.example.com/2025/first-loaf</loc><lastmod>2025-03-02</lastmod></url>
  <url><loc>https://blog.example.com/2025/winter-starter</loc><lastmod>2025-10-28</lastmod></url>
</urlset>
