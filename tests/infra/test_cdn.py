"""nginx stands in for CloudFront: like it, and unlike Varnish, it keys on no host by default."""

import os

import pytest

from tests.support.judges import ROOT, program
from tests.support.servers import free_port, until
from tests.support.templates import cache_key, template
from tests.support.world import World

HOSTS = [f"site-{number}.example" for number in range(50)]
PATHS = ["/robots.txt", "/sitemap.xml", "/sitemap-pages-1.xml.gz"]
# What the CloudFront function puts in the header.
VARIABLES = {"x-forwarded-host": "$host"}


@pytest.fixture
def origin(directory, servers):
    world = World(directory)
    for host in HOSTS:
        world.upload("pages.txt", ["/a"], host)
    directory.put("sites/_defaults.toml", b"cache_seconds = 1")
    variables = template()["Resources"]["HttpFunction"]["Properties"]["Environment"]["Variables"]
    return servers.uvicorn(directory.location, host_header=variables["WAYPOST_HOST_HEADER"])


def start_nginx(servers, origin, key):
    port, folder = free_port(), servers.folder
    recipe = (ROOT / "infra/nginx.conf").read_text()
    assert "proxy_cache_key $host$uri;" in recipe
    recipe = recipe.replace("$host$uri", key).replace("/var/cache/waypost", f"{folder}/cache")
    recipe = recipe.replace(":8080", f":{port}").replace(":8000", f":{origin.port}")
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    temporary = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    user = "user root;" if os.geteuid() == 0 else ""
    (folder / "nginx.conf").write_text(
        f"{user} daemon off; pid {folder}/pid; events {{}}"
        f"http {{ access_log off; {temporary}\n{recipe} }}"
    )
    return servers.start([program("nginx"), "-e", "stderr", "-c", folder / "nginx.conf"], port)


def leaks(cdn):
    replies = (
        (host, cdn.get(path, host, x_forwarded_host=HOSTS[0])) for path in PATHS for host in HOSTS
    )
    return [host for host, reply in replies if f"https://{host}/" not in reply.text]


def test_with_the_templates_key_each_host_gets_its_own_files(origin, servers):
    key = "".join(VARIABLES[name] for name in cache_key()["HeadersConfig"]["Headers"]) + "$uri"
    cdn = start_nginx(servers, origin, key)
    assert leaks(cdn) == []
    etag = cdn.get("/sitemap.xml", HOSTS[1]).headers["etag"]
    assert cdn.get("/sitemap.xml", HOSTS[1], if_none_match=etag).status == 304
    until(lambda: cdn.get("/sitemap.xml", HOSTS[1]).headers["x-cache"] == "REVALIDATED")
    until(lambda: 304 in [record["status"] for record in origin.events("request")])
    origin.stop()
    until(lambda: cdn.get("/sitemap.xml", HOSTS[1]).headers["x-cache"] == "STALE")
    assert leaks(cdn) == []


def test_without_the_host_in_the_key_they_do_not(origin, servers):
    assert len(leaks(start_nginx(servers, origin, "$uri"))) > len(HOSTS)
