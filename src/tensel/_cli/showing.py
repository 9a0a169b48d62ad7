"""What the commands that draw share: their window, their warnings and their last words."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from tensel._cli.common import plain
from tensel._media.glfw_window import has_display
from tensel._media.images import save_image
from tensel._media.picture_writer import check_picture_path
from tensel._media.window import Window

# Nobody can close a headless run, so it ends by itself.
HEADLESS_FRAMES = 30


def is_headless(is_asked: bool, subject: str) -> bool:
    """With no display it is, and the user is told."""
    if is_asked or has_display():
        return is_asked
    click.echo(f"There is no display, so {subject} runs headless.", err=True)
    return True


@contextmanager
def command_window(
    size: tuple[int, int], title: str, headless: bool, frames: int | None = None, output: Path | None = None
) -> Iterator[Window]:
    """Warnings go to the terminal meanwhile. If the block ends well, its last frame is saved to `output`."""
    if output is not None:
        check_picture_path(output)
    log, handler = logging.getLogger("tensel"), _Terminal()
    log.addHandler(handler)
    try:
        with Window(size, title, headless=headless, frames=frames) as window:
            yield window
            if output is not None:
                save_image(window.target, output)
    finally:
        log.removeHandler(handler)


def counted_frames(count: int) -> str:
    return f"{count} frame{'s' * (count != 1)}"


class _Terminal(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(plain(record.getMessage(), multiline=True), err=True)
