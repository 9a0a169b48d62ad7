"""From a texture through a network to a texture: on the device, and by reading back for another engine."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

import moderngl
import numpy as np

import tensel as ts
from tensel._tools.bench_report import median_seconds
from tensel._tools.suite.case import Case, Figures, as_picture, verdict
from tensel._tools.suite.peers import Filter, Peers

_LEVELS = 1  # of 255, since a value may lie between two
_ROWS_AS_STORED = ts.TextureTransform(origin="bottom-left")  # so that no engine has to flip them


def texture_job(case: Case, seconds: float, peers: Peers, leave_out: Callable[[str], None]) -> Figures:
    ctx, (output,) = case.ctx, case.expected.outputs.values()
    wanted = as_picture(output)
    height, width, channels = wanted.shape
    with ExitStack() as stack:
        # Four channels, since a driver need not draw into three.
        source = ctx.texture(case.network.size, 4, np.pad(case.picture, [(0, 0), (0, 0), (0, 1)]))
        stack.callback(source.release)
        tensor = stack.enter_context(ts.Tensor(ctx, case.input.shape))
        stored_channels = 4 if channels == 3 else channels

        def measure(job: Callable[[moderngl.Texture], None]) -> Figures:
            """One engine at a time: the idle threads of some keep spinning, and would slow the others."""
            target = ctx.texture((width, height), stored_channels, bytes(width * height * stored_channels))
            stack.callback(target.release)
            (median,) = median_seconds(ctx, [lambda: job(target)], seconds / (1 + len(peers)))
            levels = int(np.abs(_read(target)[..., :channels].astype(int) - wanted).max())
            fault = f"the picture is off by up to {levels} levels of 255" if levels > _LEVELS else ""
            return {**verdict(levels / 255, _LEVELS / 255, fault), "milliseconds": 1000 * median}

        def on_device(target: moderngl.Texture) -> None:
            ts.to_tensor(source, tensor, _ROWS_AS_STORED)
            case.worker.schedule(tensor)
            ts.to_texture(case.worker.peek_output(), target, _ROWS_AS_STORED)

        def read_back(run: Filter, target: moderngl.Texture) -> None:
            stored = np.empty((height, width, stored_channels), np.uint8)
            stored[..., :channels] = run(_read(source)[..., :3])
            target.write(stored)

        figures, others = measure(on_device), {}
        for name, start in peers.items():
            try:
                others[name] = measure(partial(read_back, start(case)))
            except Exception as error:  # they have no common base, and their text may hold a path
                leave_out(f"{name} on {case.network.name}, which failed with {type(error).__name__}.")
        return {**figures, "reading_back": others}


def _read(texture: moderngl.Texture) -> np.ndarray:
    pixels = np.empty((texture.height, texture.width, texture.components), np.uint8)
    texture.read_into(pixels)
    return pixels
