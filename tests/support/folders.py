"""Write a folder of HTML, and publish it."""

from tests.support.judges import lastmods
from tests.support.world import HOST, as_bytes


def html(main="Bread.", head="", title="Rye", around=""):
    return f"<!doctype html><title>{title}</title>{head}<body>{around}<main>{main}</main>"


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(as_bytes(content))
    return folder


def publish_folder(world, folder, host=HOST, **options):
    """A day after the last time. Gives the section's report."""
    world.wait(86400)
    return world.client.publish(host, folder, **options).reports[-1]


def dates(world, host=HOST):
    """By path."""
    return {
        "/" + url.split("/", 3)[3]: date
        for page in world.pages(host)
        for url, date in lastmods(page).items()
    }
