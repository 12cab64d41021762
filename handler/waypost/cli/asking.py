"""waypost explain and waypost verify."""

from dataclasses import asdict
from typing import Annotated

import typer

from waypost.cli.options import Json, StoreOption, store_named
from waypost.cli.showing import show_explanation, show_findings
from waypost.cli.terminal import Exit, count, emit_json, failures_reported, progress_shown, say
from waypost.diagnose.explain import explain as explain_url
from waypost.robots.matching import GOOGLEBOT


def explain(
    url: Annotated[str, typer.Argument(metavar="URL", help="Such as https://example.com/page.")],
    agent: Annotated[str, typer.Option(metavar="NAME", help="The crawler.")] = GOOGLEBOT,
    store: StoreOption = None,
    as_json: Json = False,
) -> None:
    """Say whether a URL may be crawled and whether it is listed, and why."""
    with failures_reported(as_json):
        found = explain_url(store_named(store), url, agent)
    if as_json:
        emit_json({"ok": True, **asdict(found)})
    else:
        show_explanation(found)


def verify(
    urls: Annotated[
        list[str], typer.Argument(metavar="URL...", help="Such as https://example.com.")
    ],
    timeout: Annotated[
        float,
        typer.Option(min=1, max=86400, metavar="SECONDS", help="The most to spend on a host."),
    ] = 600,
    store: StoreOption = None,
    as_json: Json = False,
) -> None:
    """Read deployed hosts as a crawler would, and report what is wrong.

    It works on any site. With a store it also compares what is served with what was published.
    """
    # Imported late so that publish does not wait for lxml and ssl.
    from waypost.diagnose.verify import origin_of
    from waypost.diagnose.verify import verify as verify_host

    verdicts = []
    with failures_reported(as_json):
        opened = store_named(store) if store else None
        for origin in dict.fromkeys([origin_of(url) for url in urls]):
            with progress_shown() as progress:
                verdicts.append(verdict := verify_host(origin, opened, timeout, progress))
            if as_json:
                continue
            found = count(len(verdict.problems), "problem") if verdict.problems else "no problems"
            read = f"{count(verdict.sitemaps, 'sitemap')}, {count(verdict.urls, 'URL')}"
            say(f"{origin}: {read}, {found}", "red" if verdict.problems else "green", bold=True)
            show_findings("Problem", verdict.problems, "red")
            for note in verdict.notes:
                say(f"  {note}")
    is_ok = not any(verdict.problems for verdict in verdicts)
    if as_json:
        emit_json({"ok": is_ok, "hosts": verdicts})
    if not all(verdict.reached for verdict in verdicts):
        raise typer.Exit(Exit.UNAVAILABLE)
    raise typer.Exit(Exit.DONE if is_ok else Exit.REFUSED)
