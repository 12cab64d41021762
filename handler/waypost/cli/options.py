"""Arguments that several commands share."""

from typing import Annotated

import typer

from waypost.errors import Misuse, quoted
from waypost.hosts import normalise_site
from waypost.keys import section_name
from waypost.limits import MAX_SECTION_NAME_CHARS
from waypost.releases.sync import sync_host
from waypost.sections.context import BuildContext
from waypost.state.snapshots import all_hosts
from waypost.stores.base import Store
from waypost.stores.locations import DEMO, open_store

Host = Annotated[str, typer.Argument(metavar="HOST", help="Such as example.com.")]
AnyHost = Annotated[
    str | None, typer.Argument(metavar="[HOST]", help="Such as example.com. Default: every host.")
]
StoreOption = Annotated[
    str | None,
    typer.Option(
        "--store",
        envvar="WAYPOST_STORE",
        metavar="STORE",
        help="A directory, s3://bucket/prefix, or demo.",
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def host_named(text: str) -> str:
    host = normalise_site(text)
    if host is None:
        raise Misuse(f"{quoted(text)} is not a host name. Give one such as example.com.")
    return host


def section_named(text: str | None) -> str | None:
    name = section_name(text) if text else None
    if text is not None and (name is None or (name != text and not name.strip("-"))):
        raise Misuse(
            f"--section takes a name of 1 to {MAX_SECTION_NAME_CHARS} characters in a-z and 0-9."
        )
    return name


def store_named(location: str | None, *, built: bool = True) -> Store:
    if not location:
        raise Misuse("No store is named. Give --store DIR or s3://BUCKET, or set WAYPOST_STORE.")
    store = open_store(location)
    # Each command gets a new copy of the demo, which no request has built yet.
    for host in all_hosts(store) if location == DEMO and built else ():
        sync_host(BuildContext(store), host)
    return store
