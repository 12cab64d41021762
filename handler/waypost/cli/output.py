"""Results go to stdout; progress and errors go to stderr."""

import json
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from enum import IntEnum
from typing import Any

import typer

from waypost.errors import Misuse, Refused, StoreError


class Exit(IntEnum):
    DONE = 0
    REFUSED = 1
    MISUSE = 2
    UNAVAILABLE = 3


def printable(text: str) -> str:
    """File names and servers' words could otherwise move the cursor or start a line.

    GitHub Actions obeys "##[" anywhere in a line of its log, and "::" at the start.
    """
    text = re.sub(r"^(\s*):(?=:)", r"\1\\x3a", text).replace("##[", "##\\x5b")
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def say(
    text: str = "", colour: str | None = None, *, bold: bool = False, err: bool = False
) -> None:
    typer.secho(printable(text), fg=colour, bold=bold or None, err=err)


def emit_json(value: object) -> None:
    typer.echo(json.dumps(value, indent=2, default=_as_object).replace("##[", "##\\u005b"))


def _as_object(result: Any) -> dict[str, Any]:
    # A field whose name is a keyword of Python's ends in an underscore.
    return {each.name.removesuffix("_"): getattr(result, each.name) for each in fields(result)}


@contextmanager
def failures_reported(as_json: bool) -> Iterator[None]:
    """An expected failure gets a message and an exit code, and no traceback."""
    try:
        yield
    except (Refused, Misuse, StoreError) as error:
        kinds = {Refused: Exit.REFUSED, Misuse: Exit.MISUSE, StoreError: Exit.UNAVAILABLE}
        code = next(code for kind, code in kinds.items() if isinstance(error, kind))
        if as_json:
            emit_json({"ok": False, "error": str(error)})
        say(f"Error: {error}", "red", err=True)
        raise typer.Exit(code) from None


@contextmanager
def progress_shown() -> Iterator[Callable[[str, int, int], None]]:
    if not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    console = Console(stderr=True)
    with Progress(
        *columns, TimeElapsedColumn(), console=console, transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task("Starting", total=None)
        yield lambda stage, done, total: bar.update(
            task, description=printable(stage), completed=done, total=total + 1
        )
