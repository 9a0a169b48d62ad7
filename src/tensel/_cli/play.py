"""`tensel play`."""

import os
import time
from contextlib import ExitStack
from pathlib import Path

import click

from tensel._base.files import note_input
from tensel._cli.common import SIZE, plain, window_options
from tensel._cli.showing import HEADLESS_FRAMES, command_window, counted_frames, is_headless
from tensel._media.camera import Camera
from tensel._media.window import Window
from tensel._scripting.frames import is_webcam
from tensel._scripting.host import ScriptHost, checked_script
from tensel._scripting.panels import ErrorBanner, FrameGraph


@click.command("play")
@click.argument("script", type=click.Path(path_type=Path))
@click.argument("args", nargs=-1)
@click.option(
    "--source",
    default="0",
    show_default=True,
    metavar="INDEX|FILE|URL",
    help="The webcam, video, picture or stream that becomes app.frame.",
)
@click.option(
    "--budget",
    type=click.FloatRange(min=0, min_open=True),
    default=4.0,
    show_default=True,
    metavar="MS",
    help="Milliseconds a frame for all that the script attaches.",
)
@click.option("--size", type=SIZE, default="640x480", show_default=True, metavar="WxH", help="Of the window.")
@click.option("--no-graph", is_flag=True, help="Start with the frame-time graph hidden.")
@window_options
def play_command(
    script: Path,
    args: tuple[str, ...],
    source: str,
    budget: float,
    size: tuple[int, int],
    no_graph: bool,
    headless: bool,
    frames: int | None,
    output: Path | None,
) -> None:
    """Run the start, update, draw and stop functions of SCRIPT, and reload it whenever it is saved.

    ARGS become app.args. F1 shows or hides the frame-time graph, and Escape quits. The exit status is 1 if
    the script has an error at the end.
    """
    script = checked_script(script)
    for name in (str(script), source, *args):  # the script may read its arguments by means of its own
        note_input(name)
    if headless := is_headless(headless, "the script"):
        frames = frames or HEADLESS_FRAMES
    with ExitStack() as stack:
        title = f"tensel play: {plain(script.name)}"
        window = stack.enter_context(command_window(size, title, headless, frames, output))
        pictures: Camera | str = source
        if not is_webcam(source):
            pictures = stack.enter_context(Camera(window.ctx, source, loop=True, stepped=headless))
        with ScriptHost(window.ctx, script, source=pictures, budget_ms=budget, args=args) as host:
            leaving = _play(window, host, script, shows_graph=not no_graph)
    click.echo(f"Drew {counted_frames(window.frame)}.")
    if output is not None:
        click.echo(f"Wrote {plain(output)}")
    if leaving is not None and leaving.code:
        raise leaving
    if host.error:
        raise click.exceptions.Exit(1)


def _play(window: Window, host: ScriptHost, script: Path, shows_graph: bool) -> SystemExit | None:
    """Runs until the window's loop ends, or the script calls `sys.exit`."""
    graph, banner = FrameGraph(window.ctx), ErrorBanner(window.ctx)
    leaving, last = None, None
    for dt in window:
        shows_graph ^= "f1" in window.input.pressed
        vars(host.input).update(vars(window.input))
        started = time.perf_counter()
        if last is not None:
            graph.add(1000 * (started - last[0]), 1000 * (last[1] - last[0]))
        try:
            host.tick(dt)
        except SystemExit as request:
            leaving = request
            window.close()
        last = started, time.perf_counter()
        if shows_graph:
            graph.draw(window.target)
        if host.error:
            banner.draw(
                window.target, plain(host.error.replace(f"{script.parent}{os.sep}", ""), multiline=True)
            )
    return leaving
