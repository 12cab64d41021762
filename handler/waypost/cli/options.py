"""Arguments that several commands share."""

from typing import Annotated

import typer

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


Files = Annotated[
    list[str],
    typer.Argument(
        metavar="FILE...",
        help="Manifests, site.toml, robots.txt, a sitemap index, or - for standard input.",
    ),
]
IntoSection = Annotated[
    str | None, typer.Option(metavar="NAME", help="Make all the manifests one section.")
]
OneSection = Annotated[str | None, typer.Option(metavar="NAME", help="Only this section.")]
Force = Annotated[bool, typer.Option("--force", help="Override the guards that allow it.")]
Strict = Annotated[bool, typer.Option("--strict", help="Refuse on any invalid row or warning.")]
