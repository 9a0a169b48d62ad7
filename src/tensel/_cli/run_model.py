"""Runs the model of `tensel run` on one picture."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import moderngl
import numpy as np

import tensel as ts
from tensel._cli.run_input import Feeding
from tensel._cli.run_media import resized
from tensel._cli.run_sizes import Sizing
from tensel._gl.device import Device
from tensel._media.images import Upload, white_of
from tensel._textures.parts import part_of
from tensel.vision._models.tiles import Tile


class Runner:
    """Only a tile at a time is on the GPU, so neither the picture nor the result has to fit a texture."""

    def __init__(self, ctx: moderngl.Context, feeding: Feeding, sizing: Sizing) -> None:
        self._feeding, self._sizing, self._device = feeding, sizing, Device.of(ctx)
        self._upload = Upload(self._device)
        self._worker = ts.Worker(sizing.model, ctx)
        with sizing.tiling.explaining():
            self._pixels = ts.Tensor(ctx, feeding.pixel_shape(sizing.tiling.size))

    def __call__(
        self, picture: np.ndarray, watch: Callable[[list], Iterable] = iter
    ) -> dict[int, np.ndarray]:
        """The outputs by their numbers. From several tiles there is only the one that is put together."""
        tiling, cut, layout = self._sizing.tiling, self._sizing.cut, self._sizing.layout
        results: dict[int, np.ndarray] = {}
        if len(tiling.tiles) == 1:
            self._run(picture, tiling.tiles[0])
            results = {n: self._worker.peek_output(n).numpy() for n in range(len(self._sizing.model.outputs))}
            return (
                results if cut is None else results | {cut: results[cut][_box(layout, tiling.tiles[0].kept)]}
            )
        assert cut is not None
        for tile in watch(tiling.tiles):
            self._run(picture, tile)
            part = self._worker.peek_output(cut).numpy()
            if not results:
                sides = dict(zip("wh", tiling.result, strict=True))
                results[cut] = np.empty(tuple(map(sides.get, layout, part.shape)), part.dtype)
            results[cut][_box(layout, np.add(tile.kept, tile.target * 2))] = part[_box(layout, tile.kept)]
        return results

    def release(self) -> None:
        for owned in self._worker, self._pixels, self._upload:
            owned.release()

    def _run(self, picture: np.ndarray, tile: Tile) -> None:
        tiling, transform = self._sizing.tiling, self._feeding.transform
        whole, (x, y), size = tiling.picture, tile.corner, picture.shape[1::-1]
        if size == whole:
            picture = picture[max(y, 0) : y + tiling.size[1], max(x, 0) : x + tiling.size[0]]
            whole, x, y = (picture.shape[1], picture.shape[0]), min(x, 0), min(y, 0)
        elif max(size) > (limit := self._device.limits.texture_size):
            picture = resized(picture, (min(size[0], limit), min(size[1], limit)))
        if whole[0] <= size[0] and whole[1] <= size[1]:
            transform = transform.with_filter("area")
        if picture.shape[2] < self._feeding.port.channels:
            picture = np.dstack([picture, np.full_like(picture[..., 0], white_of(picture.dtype))])
        ts.to_tensor(self._upload.send(picture), self._pixels, part_of(transform, whole, (x, y)))
        with tiling.explaining():
            self._worker.schedule(self._pixels)


def _box(layout: str, box: Iterable[int]) -> tuple[slice, ...]:
    left, top, right, bottom = box
    return tuple({"w": slice(left, right), "h": slice(top, bottom)}.get(axis, slice(None)) for axis in layout)
