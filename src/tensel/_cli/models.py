"""`tensel models`."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

import click

from tensel._base.errors import ModelError
from tensel._cli.common import plain
from tensel.vision._catalog import CATALOG, FOLDER_VARIABLE, Published, models_folder
from tensel.vision._fetching import SOURCE_VARIABLE, get_models

_DEFAULT_FOLDER = f"By default {FOLDER_VARIABLE}, or else your data folder."


@click.group("models")
def models_command() -> None:
    """List and fetch the models for the vision tasks."""


@models_command.command("list")
@click.option(
    "--in",
    "folder",
    type=click.Path(path_type=Path),
    metavar="FOLDER",
    help=f"The folder to look in. {_DEFAULT_FOLDER}",
)
def list_command(folder: Path | None) -> None:
    """Show each model's size and licence, and whether it is installed."""
    folder = folder or models_folder()
    rows = [("Name", "File", "Size", "Licence", "Installed")] + [
        (name, model.file, f"{model.size / 1e6:.2f} MB", model.licence, _state(model, folder))
        for name, model in CATALOG.items()
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())
    click.echo(f"\nFolder: {plain(folder)}\nTo install one: tensel models get NAME")


def _state(model: Published, folder: Path) -> str:
    if model.is_in(folder):
        return "yes"
    return "no, the file differs" if (folder / model.file).exists() else "no"


@models_command.command("get", epilog=f"The names are {', '.join(CATALOG)}.")
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
@click.option("--to", "folder", metavar="FOLDER", help=f"Where the models go. {_DEFAULT_FOLDER}")
@click.option(
    "--from",
    "source",
    metavar="FOLDER|ARCHIVE|URL",
    help=f"Find the files there, by checksum. By default {SOURCE_VARIABLE}, or else their publisher.",
)
def get_command(names: tuple[str, ...], folder: str | None, source: str | None) -> None:
    """Install models, each checked against its pinned checksum."""
    _install(names, folder, source)


def offer_models(names: Sequence[str], folder: Path | None) -> None:
    """Installs them if the user, asked on a terminal, agrees. Otherwise the error gives the command."""
    names = list(dict.fromkeys(names))
    lacking = f"{folder or models_folder()} has no model for {', '.join(names)}."
    if _can_ask():
        models = [CATALOG[name] for name in names]
        origin = os.environ.get(SOURCE_VARIABLE) or ", ".join(
            {urlsplit(model.url).netloc for model in models}
        )
        size, licences = sum(model.size for model in models), {model.licence for model in models}
        question = f"{lacking}\nFetch {size / 1e6:.1f} MB ({', '.join(licences)}) from {origin}?"
        if click.confirm(plain(question, multiline=True), err=True):
            _install(names, folder, None)
            return
    place = "" if folder is None else f' --to "{folder}"'
    raise ModelError(f"{lacking} Run this first:\n  tensel models get {' '.join(names)}{place}")


def _can_ask() -> bool:
    return all(stream is not None and stream.isatty() for stream in (sys.stdin, sys.stderr))


def _install(names: Sequence[str], folder: str | Path | None, source: str | None) -> None:
    for path, is_new in get_models(names, folder, source):
        click.echo(f"Wrote {plain(path)}." if is_new else f"{plain(path)} is already installed.")
