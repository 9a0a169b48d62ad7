"""`tensel webcam`."""

from __future__ import annotations

import os
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from tensel._base.errors import MissingModel
from tensel._base.files import note_input
from tensel._cli.common import OUTPUT_FILE, SIZE, plain, window_options
from tensel._cli.models import offer_models
from tensel._cli.showing import command_window, counted_frames, is_headless
from tensel._cli.webcam_effects import EFFECTS
from tensel._cli.webcam_show import Settings, Show
from tensel._media.picture_writer import check_picture_path
from tensel._media.recorder import check_recording_path
from tensel._scripting.frames import is_webcam

_WINDOW_SIZE = (640, 480)
_INTERRUPTED = 130
_LISTED = "\n".join(f"{name:<16}{effect.summary}" for name, effect in EFFECTS.items())


def _effects(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> dict[str, Path | None]:
    """Each effect's name, in the order of drawing, with the model that was given for it."""
    given: dict[str, Path | None] = {}
    for text in texts:
        name, _, model = text.partition("=")
        name = name.strip(" ,").lower()
        if name not in EFFECTS:
            raise click.BadParameter(f"there is no effect {name!r}. Choose from {', '.join(EFFECTS)}.")
        if name == "style" and not model:
            raise click.BadParameter("name the style's network, as in style=mosaic.onnx.")
        if name == "flow" and model:
            raise click.BadParameter("flow takes no model.")
        path = Path(os.path.expanduser(model)) if model else None
        if given.setdefault(name, path) != path:
            raise click.BadParameter(f"{name} is given two different models.")
    if {"blur", "replace"} <= given.keys():
        raise click.BadParameter("blur and replace both change the room. Choose one.")
    return {name: given[name] for name in EFFECTS if name in given}


@click.command("webcam", epilog=f"\b\nThe effects:\n{_LISTED}")
@click.argument("effects", metavar="EFFECT...", nargs=-1, required=True, callback=_effects)
@click.option(
    "--source",
    default="0",
    show_default=True,
    metavar="INDEX|FILE|URL",
    help="The webcam, video, picture or stream.",
)
@click.option("--record", type=OUTPUT_FILE, help="Record to an .mp4, .mov or .mkv file.")
@click.option("--virtual-camera", is_flag=True, help="Offer the picture to video calls as a webcam.")
@click.option(
    "--models",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="Where the models are. By default where `tensel models get` puts them.",
)
@click.option("--background", metavar="FILE", help="The picture or video that `replace` shows.")
@click.option("--size", type=SIZE, metavar="WxH", help="Of the window, and what to ask the webcam for.")
@click.option(
    "--mirror/--no-mirror",
    default=None,
    help="Flip left and right. By default a webcam is mirrored, except for --virtual-camera.",
)
@click.option(
    "--budget",
    type=click.FloatRange(min=0, min_open=True),
    metavar="MS",
    help="Milliseconds a frame for all effects. By default 12, and more where frames are slow.",
)
@window_options
def webcam_command(models: Path | None, mirror: bool | None, headless: bool, **options: Any) -> None:
    """Run any mix of EFFECTs on a webcam, a video or a stream. Escape or Ctrl-C quits.

    EFFECT=FILE gives an effect a model of your own; depth, style and classify need one. With --record or
    --headless, a file is processed frame by frame, and else it plays in real time.
    """
    if mirror is None:
        mirror = is_webcam(options["source"]) and not options["virtual_camera"]
    models = models and Path(os.path.abspath(os.path.expanduser(models)))
    settings = Settings(models=models, mirror=mirror, **options)
    if settings.background is not None and "replace" not in settings.effects:
        raise click.UsageError("--background is for the effect replace. Add that.")
    for name in filter(None, (settings.source, settings.background)):
        note_input(name)
    if settings.record is not None:
        check_recording_path(settings.record)
    if settings.output is not None:
        check_picture_path(settings.output)
    headless = is_headless(headless, "the command")
    try:
        _run(settings, headless)
    except MissingModel as missing:
        offer_models(missing.names, models)  # the window has closed, so the terminal has the keyboard
        _run(settings, headless)


def _run(settings: Settings, headless: bool) -> None:
    title, is_interrupted = f"tensel webcam: {', '.join(settings.effects)}", False
    with command_window(settings.size or _WINDOW_SIZE, title, headless) as window, ExitStack() as stack:
        show = Show(window, settings, stack)
        try:
            show.run()
        except KeyboardInterrupt:  # the usual end of a recording without a window
            is_interrupted = True
        else:
            show.save_picture()
    click.echo(f"{'Ctrl-C stopped it after' if is_interrupted else 'Drew'} {counted_frames(show.frames)}.")
    if (recorder := show.recorder) and recorder.frames and recorder.size:
        lost, (width, height) = recorder.dropped - recorder.skipped, recorder.size
        facts = f"{width}x{height}, {recorder.seconds:.1f} s, {counted_frames(recorder.frames)}"
        click.echo(f"Wrote {plain(settings.record)}: {facts}.")
        if lost:
            click.echo(f"The encoder had no time for {counted_frames(lost)}. Try a smaller --size.", err=True)
    if is_interrupted:
        raise click.exceptions.Exit(_INTERRUPTED)
    if settings.output is not None:
        click.echo(f"Wrote {plain(settings.output)}")
