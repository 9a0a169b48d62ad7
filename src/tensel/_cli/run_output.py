"""Shows a model's outputs: as a picture where one is laid out like the input, else as a summary."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tensel._cli.common import format_shape, plain
from tensel._cli.run_input import Feeding, ImagePort
from tensel._cli.run_media import resized
from tensel._media.images import white_of
from tensel.vision._core.results import Size
from tensel.vision._models.feeding import LUMA, natural_range
from tensel.vision._models.layouts import picture_layout

_MOST_STRETCH = 1.2  # of one side, against the other
_LISTED_VALUES = 8
_LISTED_SCORES = 5
_AT_ONCE = 1 << 20  # pixels or values, so that no large output is copied whole


def output_layout(shape: tuple[int, ...], port: ImagePort, size: Size) -> str | None:
    return picture_layout(shape, port.layout, size, _MOST_STRETCH)


def drawn_size(output: Size, source: Size, fed: Size, is_filter: bool) -> Size:
    """An upscaler keeps its resolution, and gets the picture's proportions back. A map gets its size."""
    if fed == source and (is_filter or output[0] > fed[0]):
        return output
    scale = max(output[0] / source[0], output[1] / source[1]) if output[0] > fed[0] else 1
    return round(source[0] * scale), round(source[1] * scale)


@dataclass(frozen=True)
class Painter:
    """Draws one output. It is set up from one frame, so that all frames of a video are drawn alike.

    `paint` turns (rows, columns, channels) of the output into grey, RGB or RGBA, where white is 1.
    """

    description: str
    layout: str
    paint: Callable[[np.ndarray], np.ndarray]
    restores_colour: bool = False

    @classmethod
    def of(
        cls,
        output: np.ndarray,
        layout: str,
        source: np.ndarray,
        feeding: Feeding,
        value_range: tuple[float, ...] | None,
    ) -> Painter:
        values = _channels_last(output, layout)
        step = math.ceil(math.sqrt(values.shape[0] * values.shape[1] / _AT_ONCE))
        values, channels = _finite(values[::step, ::step]), values.shape[2]
        if value_range is None and channels == 1 and _holds_class_numbers(values):
            return cls("class numbers, in colours", layout, lambda v: _class_colours(v[..., 0]))
        is_distribution = channels > 1 and np.allclose(values.sum(-1), 1, atol=0.01)
        if channels == 2:
            description = "the probability of class 1, as a mask"
            if is_distribution:
                return cls(description, layout, lambda v: v[..., 1:])
            return cls(description, layout, lambda v: np.tanh(v[..., 1:] / 2 - v[..., :1] / 2) / 2 + 0.5)
        if channels > 4 or (is_distribution and value_range is None):
            return cls(
                f"the best of {channels} classes, in colours", layout, lambda v: _class_colours(v.argmax(-1))
            )

        black, white = value_range or _guess_range(values, feeding, peak_of(source))
        span = f"from {np.min(black):.4g} to {np.max(white):.4g}"
        grey = cls(f"grey {span}", layout, lambda v: (v.astype(np.float32) - black) / (white - black))
        if channels > 1:
            has_alpha = channels == feeding.port.channels == source.shape[2] == 4
            order = [*map(feeding.order.index, "rgb"), *[3] * has_alpha]
            return cls(f"{feeding.order.upper()} {span}", layout, lambda v: grey.paint(v)[..., order])
        if feeding.port.channels == 1 and _resembles(values[..., 0], source):
            return replace(
                grey, description=f"brightness {span}, with the picture's colours", restores_colour=True
            )
        return grey

    def __call__(self, output: np.ndarray, source: np.ndarray, size: Size, dtype: np.dtype) -> np.ndarray:
        """The picture at that size and of that type, with the alpha of `source` unless it has its own."""
        values = _channels_last(output, self.layout)
        # Brightness past white can still make a colour within it, so it is not clamped yet.
        first = np.dtype(np.float32) if self.restores_colour else dtype
        picture = _in_bands(lambda rows: self.paint(_finite(values[rows])), values.shape[:2], first)
        picture = np.atleast_3d(resized(picture, size))
        if self.restores_colour:
            colours = _unit(source[..., :3])
            chroma, grey = resized(colours - _luma(colours)[..., None], size), picture
            picture = _in_bands(lambda rows: grey[rows] + chroma[rows], grey.shape[:2], dtype)
        if source.shape[2] == 4 > picture.shape[2]:
            alpha = resized(np.ascontiguousarray(source[..., 3]), size)
            alpha = _in_bands(lambda rows: _unit(alpha[rows])[..., None], alpha.shape, dtype)
            picture = np.dstack([*[picture] * (3 // picture.shape[2]), alpha])
        return picture


def peak_of(picture: np.ndarray) -> float:
    """1, or for an HDR picture its highest value."""
    return float(picture.max(initial=1, where=np.isfinite(picture))) if picture.dtype.kind == "f" else 1


def summary(name: str, output: np.ndarray, labels: Sequence[str] = ()) -> str:
    """An output's type, shape and range, with the best entries of a list of scores."""
    head = f"{plain(name)}: {output.dtype}, {format_shape(output.shape)}"
    values = output.ravel()
    labelled = len(labels) == values.size
    if values.size <= _LISTED_VALUES and not labelled:
        return f"{head}, values {', '.join(f'{float(value):.4g}' for value in values) or 'none'}"
    parts = [(part.size, part.min(), part.sum(), part.max()) for part in _finite_parts(values) if part.size]
    counts, lows, sums, highs = np.reshape(parts, (-1, 4)).T
    if parts:
        head += f", min {lows.min():.4g}, mean {sums.sum() / counts.sum():.4g}, max {highs.max():.4g}"
    if counts.sum() < values.size:
        head += f", {values.size - int(counts.sum())} not finite"
    if values.size not in output.shape:
        return head
    values = values.astype(np.float64)
    best = np.argsort(-values, kind="stable")[:_LISTED_SCORES]
    entries = (
        f"[{index}]{f' {plain(labels[index])}' if labelled else ''} {values[index]:.4g}" for index in best
    )
    return f"{head}\n  largest: {', '.join(entries)}"


def _finite_parts(values: np.ndarray) -> Iterator[np.ndarray]:
    for start in range(0, values.size, _AT_ONCE):
        part = values[start : start + _AT_ONCE].astype(np.float64)
        yield part[np.isfinite(part)]


def _channels_last(output: np.ndarray, layout: str) -> np.ndarray:
    first = output[0] if layout.startswith("n") else output
    return np.atleast_3d(np.moveaxis(first, 0, -1) if layout.endswith("chw") else first)


def _finite(values: np.ndarray) -> np.ndarray:
    return np.nan_to_num(values.astype(np.float32)) if values.dtype.kind == "f" else values


def _unit(pixels: np.ndarray) -> np.ndarray:
    return pixels.astype(np.float32) / white_of(pixels.dtype)


def _luma(rgb: np.ndarray) -> np.ndarray:
    return rgb @ np.array([LUMA[letter] for letter in "rgb"], np.float32)


def _in_bands(paint: Callable[[slice], np.ndarray], shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """A picture of that type, from a function that gives some of its rows."""
    (height, width), white = shape, white_of(dtype)
    picture, count = np.empty((height, width, paint(slice(1)).shape[2]), dtype), max(_AT_ONCE // width, 1)
    for top in range(0, height, count):
        band = paint(slice(top, top + count))
        picture[top : top + count] = band if dtype.kind == "f" else np.rint(band.clip(0, 1) * white)
    return picture


def _holds_class_numbers(values: np.ndarray) -> bool:
    return values.dtype.kind in "iu" and (values.dtype.itemsize > 1 or 0 <= values.min() <= values.max() < 32)


def _class_colours(classes: np.ndarray) -> np.ndarray:
    """Class 0, the background by custom, is black. Steps of the golden angle keep the others far apart."""
    import cv2

    hue = (classes * 0.618034 % 1 * 360).astype(np.float32)
    hsv = np.dstack([hue, np.full_like(hue, 0.7), (classes != 0).astype(np.float32)])
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)


def _guess_range(values: np.ndarray, feeding: Feeding, peak: float) -> tuple:
    """The first usual range that holds nearly all the values, and is not far too wide for them."""
    if values.dtype.kind != "f":
        return natural_range(values.dtype)
    channels = values.shape[2]
    usual: list[tuple] = [(0, 1), (-1, 1), (0, 255)]
    if feeding.port.channels == channels:
        usual.insert(0, feeding.ends)
    for black, white in usual:
        low, high = np.percentile((values - black) / (white - black), (1, 99))
        if low > -0.1 * peak and high < 1.1 * peak and (high > 0.02 or np.all(white - black <= 1)):
            return black, white
    low, high = float(values.min()), float(values.max())
    # Style networks aim at 0 to 255, and overshoot it widely.
    return (0, 255) if channels > 1 and high > 128 else (low, max(high, low + 1e-6 * (1 + abs(low))))


def _resembles(plane: np.ndarray, source: np.ndarray) -> bool:
    luma = _luma(_unit(resized(source, (plane.shape[1], plane.shape[0]))[..., :3]))
    return bool(plane.std() > 0 and luma.std() > 0 and np.corrcoef(plane.ravel(), luma.ravel())[0, 1] > 0.95)
