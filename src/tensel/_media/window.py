"""A window with a context and a frame loop, or an offscreen target in its place."""

from __future__ import annotations

import time
from collections.abc import Iterator
from numbers import Integral
from typing import Self

import moderngl

from tensel._base.arguments import checked_size
from tensel._base.errors import DeviceError, InputError
from tensel._gl.context import create_context
from tensel._gl.device import Device, is_released
from tensel._media.glfw_window import GlfwWindow, has_display
from tensel._media.input import Input

# A headless run's clock is fixed, which makes it repeatable.
_HEADLESS_FRAME_SECONDS = 1 / 60


class Window:
    """A context, a screen to draw to, and a frame loop.

        with Window((800, 450), "Title") as window:
            for dt in window:
                draw(window.ctx)

    `size` is in the desktop's units, so a desktop at 200% gives twice the pixels. The loop ends on `close()`,
    after `frames`, when the user closes the window, or on Escape if `escape_closes`. Its last frame is then
    still in `target`. With `headless`, nothing opens and `dt` is always 1/60.
    """

    def __init__(
        self,
        size: tuple[int, int] = (1280, 720),
        title: str = "tensel",
        *,
        headless: bool = False,
        frames: int | None = None,
        resizable: bool = True,
        escape_closes: bool = True,
    ) -> None:
        size = checked_size(size)
        if frames is not None and not (isinstance(frames, Integral) and frames > 0):
            raise InputError(f"`frames` must be a whole number from 1 up, or None; got {frames!r}.")
        if not headless and not has_display():
            raise DeviceError(
                "There is no display to open a window on. Pass headless=True, or use a desktop."
            )
        self.input = Input()
        self.frame = 0
        """The number of frames finished."""
        self.seconds = 0.0
        """The time of this frame, from the first."""
        self._limit, self._escape_closes = frames, escape_closes
        self._is_closing = False
        self._native = None if headless else GlfwWindow(_text(title), size, self.input, bool(resizable))
        self.ctx = self._native.ctx if self._native else _offscreen_context(size)
        self._device = Device.of(self.ctx)
        self.target: moderngl.Framebuffer = self.ctx.screen
        self.target.use()
        self.input.mouse = self.size[0] / 2, self.size[1] / 2

    @property
    def is_headless(self) -> bool:
        return self._native is None

    @property
    def size(self) -> tuple[int, int]:
        """In pixels. It changes between frames, when the window is resized or its desktop's scale changes."""
        return self.target.size

    @property
    def scale(self) -> float:
        """The desktop's: 2 at 200%. Multiply the sizes of text and lines by it."""
        return self._native.scale if self._native and not is_released(self.ctx) else 1.0

    def set_title(self, title: str) -> None:
        if self._native and not is_released(self.ctx):
            self._native.set_title(_text(title))

    def close(self) -> None:
        """Makes this frame the last."""
        self._is_closing = True

    def __iter__(self) -> Iterator[float]:
        """Shows the last frame, and yields the seconds since it began, with `target` cleared and in use."""
        dt, native = _HEADLESS_FRAME_SECONDS, self._native
        while not self._is_closing:
            started = time.perf_counter()
            self._make_current()
            # Swapping discards the picture, so a request to leave gets one more frame, which is kept.
            if native and (not native.poll() or (self._escape_closes and "escape" in self.input.pressed)):
                self.close()
            self.target.use()
            self.target.clear(alpha=1)
            yield dt
            self.frame += 1
            if self._is_closing or self.frame == self._limit:
                self.close()
                return
            if native:
                self._make_current()
                native.swap()
                dt = time.perf_counter() - started
            self.seconds += dt

    def release(self) -> None:
        """Destroys the window and its context, and all that was made in it. Releasing twice is harmless."""
        self.close()
        self.ctx.release()
        if self._native:
            self._native.destroy()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()

    def _make_current(self) -> None:
        if not self._device.is_current:  # another window's loop may have run in between
            self.ctx.__enter__()


def _offscreen_context(size: tuple[int, int]) -> moderngl.Context:
    """It has a `screen`, so that one program runs with and without a window."""
    ctx = create_context()
    largest = ctx.info["GL_MAX_TEXTURE_SIZE"]
    if max(size) > largest:
        ctx.release()
        raise DeviceError(f"This device draws at most {largest} pixels a side. Choose a smaller size.")
    target = ctx.framebuffer(ctx.texture(size, 4), ctx.depth_renderbuffer(size))
    ctx._screen = target  # type: ignore[attr-defined]
    return ctx


def _text(title: object) -> str:
    """A title made of a file's name need not be valid Unicode."""
    return str(title).encode(errors="replace").decode()
