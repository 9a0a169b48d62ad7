"""What `tensel play` draws over a script: a graph of frame times, and the latest error."""

from __future__ import annotations

import textwrap
from collections import deque

import moderngl
import numpy as np

from tensel._runtime.tensor import Tensor
from tensel._textures import Region, TextureTransform, to_texture

GRAPH_SIZE = (200, 64)
MARGIN = 8
BACKGROUND, FRAME_COLOR, SCRIPT_COLOR = (16, 18, 24), (96, 104, 124), (80, 220, 130)
ERROR_COLOR = (140, 20, 24)
_TEXT_COLOR, _RULE_COLOR = (255, 255, 255), (230, 190, 70)
_LINE_HEIGHT, _LETTER_WIDTH = 16, 7
_MOST_ERROR_LINES = 6
_SIXTY_FPS_MS = 1000 / 60
_BAR_WIDTH = 2


class _Panel:
    """Pixels from the host, pasted into a target whatever GL state the script has left."""

    def __init__(self, ctx: moderngl.Context) -> None:
        self._ctx = ctx
        self._tensor: Tensor | None = None

    def fill(self, pixels: np.ndarray) -> None:
        if self._tensor is None or self._tensor.shape[1:] != pixels.shape:
            self._tensor = Tensor(self._ctx, (1, *pixels.shape), np.uint8)
        self._tensor.write(pixels[None])

    def paste(self, target: moderngl.Framebuffer, left: int, top: int) -> None:
        assert self._tensor is not None
        (height, width), (across, down) = self._tensor.shape[1:3], target.size
        region = Region((left + width / 2) / across, (top + height / 2) / down, width / across, height / down)
        transform = TextureTransform(layout="nhwc", value_range=(0, 255), filter="nearest", region=region)
        to_texture(self._tensor, target, transform)


class FrameGraph:
    """One bar for each frame, with the script's part of it in green, and a rule at 60 frames a second."""

    def __init__(self, ctx: moderngl.Context) -> None:
        self._panel = _Panel(ctx)
        self._times: deque[tuple[float, float]] = deque(maxlen=GRAPH_SIZE[0] // _BAR_WIDTH)

    def add(self, frame_ms: float, script_ms: float) -> None:
        self._times.append((frame_ms, script_ms))

    def draw(self, target: moderngl.Framebuffer) -> None:
        self._panel.fill(self.pixels())
        self._panel.paste(target, MARGIN, target.height - GRAPH_SIZE[1] - MARGIN)

    def pixels(self) -> np.ndarray:
        pixels = np.full((*GRAPH_SIZE[::-1], 3), BACKGROUND, np.uint8)
        if not self._times:
            return pixels
        times = np.array(self._times)
        frame_ms, script_ms = np.median(times[-30:], axis=0)
        plot = pixels[_LINE_HEIGHT:]
        # The median sets the scale, so one long frame does not flatten the rest.
        pixels_per_ms = len(plot) / (2 * max(frame_ms, _SIXTY_FPS_MS))
        levels = np.arange(len(plot))[::-1, None]
        heights = np.repeat(times, _BAR_WIDTH, axis=0) * pixels_per_ms
        for column, color in enumerate((FRAME_COLOR, SCRIPT_COLOR)):
            plot[:, -len(heights) :][levels < heights[:, column]] = color
        plot[-1 - int(_SIXTY_FPS_MS * pixels_per_ms), ::3] = _RULE_COLOR
        _write(pixels, 0, f"frame {frame_ms:.1f} ms  script {script_ms:.1f}")
        return pixels


class ErrorBanner:
    def __init__(self, ctx: moderngl.Context) -> None:
        self._panel = _Panel(ctx)
        self._shown: tuple[str, int] | None = None

    def draw(self, target: moderngl.Framebuffer, message: str) -> None:
        if (message, target.width) != self._shown:
            letters = max(target.width // _LETTER_WIDTH - 1, 1)
            text = message.encode("ascii", "backslashreplace").decode()
            lines = [part for line in text.split("\n") for part in textwrap.wrap(line, letters)]
            del lines[_MOST_ERROR_LINES:]
            pixels = np.full((len(lines) * _LINE_HEIGHT + 4, target.width, 3), ERROR_COLOR, np.uint8)
            for row, line in enumerate(lines):
                _write(pixels, row, line)
            self._panel.fill(pixels)
            self._shown = message, target.width
        self._panel.paste(target, 0, 0)


def _write(pixels: np.ndarray, row: int, text: str) -> None:
    import cv2

    corner = (4, (row + 1) * _LINE_HEIGHT - 4)
    cv2.putText(pixels, text, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.4, _TEXT_COLOR, 1, cv2.LINE_AA)
