"""`tensel demo`."""

from pathlib import Path

import click

from tensel._cli.common import Numbers, plain, window_options
from tensel._cli.showing import HEADLESS_FRAMES, command_window, counted_frames, is_headless
from tensel._demo.loop import run_demo

DEFAULT_PICTURE = Path("tensel-demo.png")


@click.command("demo")
@window_options
@click.option(
    "--size",
    type=Numbers(int, "800x450", count=2, least=2),
    default="800x450",
    show_default=True,
    metavar="WxH",
    help="The window's size; the scene is drawn at half of it.",
)
def demo_command(headless: bool, frames: int | None, output: Path | None, size: tuple[int, int]) -> None:
    """Draw a 3D scene at half size and upscale it with the built-in network, beside bilinear.

    Drag the divider with the mouse. Space pauses and Escape quits. With no display, the demo runs headless
    and writes tensel-demo.png.
    """
    if headless := is_headless(headless, "the demo"):
        frames, output = frames or HEADLESS_FRAMES, output or DEFAULT_PICTURE
    with command_window(size, "tensel demo", headless, frames, output) as window:
        run_demo(window)
        renderer = window.ctx.info["GL_RENDERER"]
    click.echo(f"Drew {counted_frames(window.frame)} on {plain(renderer)}.")
    if output is not None:
        click.echo(f"Wrote {plain(output)}")
