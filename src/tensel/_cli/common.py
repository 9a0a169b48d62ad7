"""What the commands share: safe terminal text, and options."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

import tensel as ts

if TYPE_CHECKING:
    import moderngl
    from rich.console import Console

F = TypeVar("F", bound=Callable[..., Any])

OUTPUT_FILE = click.Path(dir_okay=False, writable=True, path_type=Path)


def plain(value: object, *, multiline: bool = False) -> str:
    """`value` as text that a terminal only shows: control characters are spelled out, as in `\\x1b`."""
    kept = "\n" if multiline else ""
    return "".join(c if c.isprintable() or c in kept else ascii(c)[1:-1] for c in str(value))


def console(*, stderr: bool = False) -> Console:
    """A rich console that reads no markup or emoji codes. Pass text from models and paths through `plain`."""
    from rich.console import Console

    return Console(markup=False, emoji=False, highlight=False, stderr=stderr)


def format_shape(shape: Sequence[int | str | None] | None) -> str:
    if shape is None:
        return "unknown rank"
    return plain(" x ".join("?" if size is None else str(size) for size in shape)) or "scalar"


class Numbers(click.ParamType):
    """Numbers such as `1,3,64,64`, `640x480` or `(0.5, 0.5)`, as a tuple."""

    name = "numbers"

    def __init__(self, kind: type, example: str, count: int | None = None, least: int | None = None) -> None:
        self._kind, self._example, self._count, self._least = kind, example, count, least

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> tuple:
        if isinstance(value, tuple):
            return value
        try:
            numbers = tuple(map(self._kind, re.split(r"\s*[,xX\u00d7]\s*|\s+", value.strip("()[], "))))
        except ValueError:
            numbers = ()
        if (
            not numbers
            or self._count not in (None, len(numbers))
            or not all(abs(n) < math.inf for n in numbers)
        ):
            self.fail(f"expected a value like {self._example}, got {value!r}.", param, ctx)
        if self._least is not None and min(numbers) < self._least:
            self.fail(f"each number must be at least {self._least}, got {value!r}.", param, ctx)
        return numbers


SIZE = Numbers(int, "640x480", count=2, least=1)


def _named(value_type: click.ParamType, example: str) -> Callable[..., dict[str, Any] | None]:
    def parse(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> dict[str, Any] | None:
        values: dict[str, Any] = {}
        for text in texts:
            name, _, value = (part.strip() for part in text.rpartition("="))
            if not name:
                raise click.BadParameter(f"expected a value like {example}, got {text!r}.")
            converted = value_type.convert(value, param, ctx)
            if values.setdefault(name, converted) != converted:
                raise click.BadParameter(f"{name!r} is given two different values.")
        return values or None

    return parse


def shape_options(command: F) -> F:
    """Adds --dim and --shape. The command gets `dims` and `shapes`, ready for `ts.load`."""
    dim = click.option(
        "--dim",
        "dims",
        multiple=True,
        metavar="NAME=N",
        callback=_named(click.INT, "batch=1"),
        help="Pin a named dimension, such as batch=1. Repeatable.",
    )
    shape = click.option(
        "--shape",
        "shapes",
        multiple=True,
        metavar="INPUT=N,N,...",
        callback=_named(Numbers(int, "1,3,64,64"), "input=1,3,64,64"),
        help="Set an input's whole shape, such as input=1,3,64,64. Repeatable.",
    )
    return dim(shape(command))


glsl_option = click.option(
    "--allow-glsl", is_flag=True, help="Take a model that holds GLSL. That is code: only if you trust it."
)

precision_option = click.option(
    "--precision",
    type=click.Choice(["float32", "float16"]),
    default="float32",
    show_default=True,
    help="How activations and weights are stored.",
)


def fixed_shapes(model: ts.Model, remedy: str = "Set them with --dim or --shape.") -> list[list[int]]:
    """The shape of each input. A dynamic batch is 1."""
    shapes = []
    for info in model.inputs:
        sizes = list(info.shape or ())
        if len(sizes) > 1 and not isinstance(sizes[0], int):
            sizes[0] = 1
        shapes.append([size for size in sizes if isinstance(size, int)])
        if info.shape is None or len(shapes[-1]) < len(info.shape):
            raise ts.InputError(
                f"This needs fixed sizes, and the input {info.name!r} is {format_shape(info.shape)}. {remedy}"
            )
    return shapes


def fixed_inputs(ctx: moderngl.Context, model: ts.Model) -> list[ts.Tensor]:
    """Zeros for each input, to time a model with."""
    pairs = zip(fixed_shapes(model), model.inputs, strict=True)
    return [ts.Tensor(ctx, shape, info.dtype) for shape, info in pairs]


def window_options(command: F) -> F:
    """Adds --headless, --frames and -o. The command gets `headless`, `frames` and `output` for a Window."""
    headless = click.option("--headless", is_flag=True, help="Open no window, as when there is no display.")
    frames = click.option("--frames", type=click.IntRange(min=1), metavar="N", help="Stop after N frames.")
    output = click.option("-o", "--output", type=OUTPUT_FILE, help="Save the last frame as a picture.")
    return headless(frames(output(command)))
