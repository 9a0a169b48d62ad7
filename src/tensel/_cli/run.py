"""`tensel run`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TypeVar

import click
import numpy as np
from rich import progress

import tensel as ts
from tensel._base.files import checked_output
from tensel._cli.common import OUTPUT_FILE, SIZE, Numbers, console, glsl_option, plain, shape_options
from tensel._cli.run_input import Feeding, ImagePort
from tensel._cli.run_media import ALPHA_SUFFIXES, ARRAYS_SUFFIX, Media, array_keys, arrays_writer, as_rgb
from tensel._cli.run_model import Runner
from tensel._cli.run_output import Painter, drawn_size, output_layout, peak_of, summary
from tensel._cli.run_sizes import sizing
from tensel._formats.metadata import stated
from tensel._gl.device import Device
from tensel._media.picture_writer import check_picture_path, save_picture
from tensel._media.video_reader import USUAL_FPS
from tensel._media.video_writer import VIDEO_FORMATS, video_writer
from tensel._model import header_of
from tensel.vision._core.results import Size
from tensel.vision._models.layouts import size_in
from tensel.vision._models.tiles import TileOption, Tiling

T = TypeVar("T")


def _tile(ctx: click.Context, param: click.Parameter, text: str) -> TileOption:
    if text.isdecimal() and int(text) > 0:
        return int(text)
    if text.lower() not in ("auto", "none"):
        raise click.BadParameter(f"expected a side in pixels such as 256, auto or none, got {text!r}.")
    return "auto" if text.lower() == "auto" else None


def _distinct_ends(ctx: click.Context, param: click.Parameter, ends: tuple | None) -> tuple | None:
    if ends and ends[0] == ends[1]:
        raise click.BadParameter("black and white must differ, as in 0,255.")
    return ends


_RANGE = Numbers(float, "0,255", count=2)
_PER_CHANNEL = Numbers(float, "0.485,0.456,0.406")


@click.command("run")
@click.argument("source", metavar="MODEL")
@click.argument("path", metavar="INPUT", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "-o", "--output", type=OUTPUT_FILE, help="A picture, a video, or .npz for all outputs as they are."
)
@click.option(
    "--range",
    "value_range",
    type=_RANGE,
    callback=_distinct_ends,
    metavar="BLACK,WHITE",
    help="What the model takes for black and white.  [default: 0,1; integers: 0,255; int8: -128,127]",
)
@click.option(
    "--mean", type=_PER_CHANNEL, default="0", help="Subtracted after --range, in the model's channel order."
)
@click.option("--std", type=_PER_CHANNEL, default="1", help="Divides the values after --mean.")
@click.option(
    "--order",
    type=click.Choice(["rgb", "bgr"], case_sensitive=False),
    default="rgb",
    help="The model's channel order.  [default: rgb]",
)
@click.option(
    "--layout",
    type=click.Choice(["nchw", "nhwc"], case_sensitive=False),
    help="The input's axes, where its shape does not tell.",
)
@click.option("--size", type=SIZE, metavar="WxH", help="Run a fully convolutional model at this size.")
@click.option(
    "--tile",
    default="auto",
    callback=_tile,
    metavar="SIDE|auto|none",
    help="Run the picture in tiles of this side.  [default: auto, only if it would not fit]",
)
@click.option(
    "--draw", metavar="OUTPUT", help="The name or index of the output to draw.  [default: the first picture]"
)
@click.option(
    "--output-range",
    type=_RANGE,
    callback=_distinct_ends,
    metavar="BLACK,WHITE",
    help="Black and white in the output.  [default: guessed from its values]",
)
@click.option("--frames", type=click.IntRange(min=1), metavar="N", help="Stop a video after N frames.")
@shape_options
@glsl_option
def run_command(
    source: str,
    path: Path,
    output: Path | None,
    value_range: tuple[float, ...] | None,
    mean: tuple[float, ...],
    std: tuple[float, ...],
    order: str,
    layout: str | None,
    size: Size | None,
    tile: TileOption,
    draw: str | None,
    output_range: tuple[float, ...] | None,
    frames: int | None,
    dims: dict[str, int] | None,
    shapes: dict[str, tuple[int, ...]] | None,
    allow_glsl: bool,
) -> None:
    """Run an image model on a picture or a video.

    MODEL is a path or hf://owner/repo/file. Every output is summarised, and one that is laid out like a
    picture is saved: to -o, or else as INPUT's name with "-out", in the current folder.
    """
    load = partial(ts.load, source, dims=dims, allow_glsl=allow_glsl)
    model = load(shapes=shapes)
    media = Media(path)
    picture, video = media.sample, media.video
    own_size = picture.shape[1], picture.shape[0]
    if output is not None:
        _check_output(output, media)
    port = ImagePort.of(model, layout)
    if size is not None and port.size_for(size) != size:
        port = ImagePort.of(model := load(shapes={port.name: port.shape(size)}), layout)
    elif shapes or not {port.sizes.get("w"), port.sizes.get("h")}.isdisjoint((dims or {}).values()):
        size = size or port.size_for(own_size)  # the user has chosen it
    feeding = Feeding.of(port, value_range, mean, std, order)
    names = [info.name for info in model.outputs]
    keys = array_keys(names)
    drawable = range(len(names)) if draw is None else [_output_index(draw, names)]
    saves_arrays = output is not None and output.suffix.lower() == ARRAYS_SUFFIX
    if saves_arrays and len(drawable) > 1:
        if isinstance(tile, int):
            raise ts.InputError("Tiles give only one of the outputs. Name it with --draw.")
        tile = None

    with ExitStack() as stack:
        ctx = ts.create_context()
        stack.callback(ctx.release)
        sized = sizing(Device.of(ctx), model, feeding, size or own_size, drawable, tile)
        tiling = sized.tiling
        infer = Runner(ctx, feeding, sized)
        stack.callback(infer.release)
        black, white = feeding.ends
        click.echo(
            f"Input {plain(port.name)}: {_how_fed(own_size, tiling)}, {port.layout.upper()} "
            f"{'grey' if port.channels == 1 else order.upper()}, {black.min():.4g} to {white.max():.4g}"
        )

        results = infer(picture, lambda tiles: _with_progress("Tiles", tiles, len(tiles)))
        painter = None
        for drawn in drawable if sized.cut is None else [sized.cut]:
            if axes := sized.layout or output_layout(results[drawn].shape, port, tiling.picture):
                painter = Painter.of(results[drawn], axes, picture, feeding, output_range)
                size = drawn_size(
                    size_in(axes, results[drawn].shape), own_size, tiling.picture, sized.is_filter
                )
                output = output or media.default_output
                break

        write_arrays = writer = None
        if output and saves_arrays:
            write_arrays = stack.enter_context(arrays_writer(output))
        elif output and painter and size and video:
            writer = stack.enter_context(video_writer(output, size, video.fps or USUAL_FPS, path))

        if video:
            total = min(filter(None, (video.frame_count, frames)), default=None)
            for number, frame in enumerate(_with_progress("Frames", islice(video.pictures(), frames), total)):
                picture = as_rgb(frame.pixels)
                results = infer(picture)
                if write_arrays:
                    write_arrays({f"{number}/{keys[index]}": array for index, array in results.items()})
                if writer and painter and size:
                    painted = painter(results[drawn], picture, size, picture.dtype)
                    writer.write(painted, frame.seconds, frame.duration)
            if writer and number + 1 != frames:
                writer.add_sound()
            if video.damage:
                _warn(video.damage)
            click.echo(f"Ran {number + 1} frame(s). The last gave:")
        elif write_arrays:
            write_arrays({keys[index]: array for index, array in results.items()})

    for index, array in results.items():
        click.echo(summary(names[index], array, stated(header_of(model)).labels))
    if peak_of(picture) > 1 and port.dtype.kind != "f":
        _warn("This model takes integers, so what is brighter than white was clamped.")
    if write_arrays:
        click.echo(f"Wrote {plain(output)}")
        for name, key in zip(names, keys, strict=True):
            if key != name:
                click.echo(f"The key of {plain(name)} is {plain(key)}, since a key is also a file's name.")
    elif output and painter and size:
        if not writer:
            _save(output, painter(results[drawn], picture, size, media.depth_in(output)), picture)
        width, height = writer.size if writer else size
        click.echo(f"Wrote {plain(output)}, {width}x{height}: {plain(names[drawn])} as {painter.description}")
    elif output or draw:
        subject = "No output is" if draw is None else f"Output {plain(draw)} is not"
        click.echo(f"{subject} a picture, so no file was written. -o FILE.npz saves the numbers.", err=True)


def _how_fed(own: Size, tiling: Tiling) -> str:
    own_text, picture, size = ("{}x{}".format(*each) for each in (own, tiling.picture, tiling.size))
    if len(tiling.tiles) > 1:
        return f"{own_text} fed at {picture} in {len(tiling.tiles)} tiles of {size}"
    return f"{own_text} fed at {picture}{f', padded to {size}' if size != picture else ''}"


def _save(output: Path, painted: np.ndarray, source: np.ndarray) -> None:
    keeps_alpha = output.suffix.lower() in ALPHA_SUFFIXES
    save_picture(output, painted, keeps_alpha)
    if painted.shape[2] == 4 and not keeps_alpha:
        _warn(f"{output.suffix} holds no alpha, so the transparency is lost. End -o in .png to keep it.")
    if painted.dtype.kind != "f" and peak_of(source) > 1:
        _warn("What is brighter than white was clamped. End -o in .hdr or .tiff to keep it.")


def _warn(message: str) -> None:
    click.echo(f"Warning: {plain(message)}", err=True)


def _check_output(output: Path, media: Media) -> None:
    suffix = output.suffix.lower()
    if suffix == ARRAYS_SUFFIX or (media.video and suffix in VIDEO_FORMATS):
        checked_output(output)
    elif media.video:
        raise ts.InputError(f"For a video, -o must end in {', '.join(VIDEO_FORMATS)} or {ARRAYS_SUFFIX}.")
    else:
        check_picture_path(output)


def _output_index(choice: str, names: list[str]) -> int:
    if choice in names:
        return names.index(choice)
    if choice.isdecimal() and int(choice) < len(names):
        return int(choice)
    raise ts.InputError(f"The model has no output {choice!r}. Its outputs are {', '.join(map(repr, names))}.")


def _with_progress(label: str, items: Iterable[T], total: int | None) -> Iterator[T]:
    columns = (
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
    )
    with progress.Progress(label, *columns, console=console(stderr=True)) as bar:
        task = bar.add_task("", total=total)
        done = 0
        for done, item in enumerate(items, 1):
            yield item
            bar.update(task, completed=done)
        # A container's frame count is only an estimate.
        bar.update(task, total=done)
