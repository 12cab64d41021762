"""A store with many hosts."""

from tests.support.world import numbered

BLOCK = "User-agent: *\nDisallow: /"
# In the order in which they are to be listed.
TROUBLED = {
    "site-290.example": ("site.toml", 'alias_of = "gone.example"', "Answers 503"),
    "site-250.example": ("more.txt", "", "Upload refused"),
    "site-200.example": ("robots.txt", BLOCK, "Blocks all crawling"),
    "site-150.example": ("robots.txt", f"{BLOCK}*.xml", "Blocks its sitemap"),
    "site-110.example": ("pages.xlsx", "", "File not read"),
}
HOSTS = [f"site-{number:03}.example" for number in range(300)]


def upload_hosts(world):
    """300 of them, five with a problem."""
    for host in HOSTS:
        world.upload("pages.txt", numbered(20), host)
    for host, (name, content, _) in TROUBLED.items():
        world.upload(name, content, host)
