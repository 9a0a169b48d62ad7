"""Where a script's pictures come from."""

from __future__ import annotations

import os

import moderngl

from tensel._base.errors import InputError
from tensel._gl.wrapped import Wrapped
from tensel._media.camera import Camera

Picture = moderngl.Texture | moderngl.Framebuffer | Wrapped
FrameSource = Camera | Picture | int | str | os.PathLike[str]


class Frames:
    """A webcam or file is opened at its first use, so a script that needs none runs without one."""

    def __init__(self, ctx: moderngl.Context, source: FrameSource) -> None:
        if not isinstance(source, Camera | Picture | int | str | os.PathLike):
            raise InputError(
                "`source` must be a webcam index, a file, a Camera, a texture or a framebuffer; "
                f"got {type(source).__name__}."
            )
        self._ctx, self._source = ctx, source
        self._camera = source if isinstance(source, Camera) else None
        self._was_tried = False
        self.is_new = isinstance(source, Picture)

    @property
    def camera(self) -> Camera | None:
        source = self._source
        if self._camera is None and not isinstance(source, Camera | Picture):
            # A missing webcam is an error once. Waiting for it again in every frame would stall the loop.
            required, self._was_tried = not self._was_tried, True
            self._camera = Camera(self._ctx, source, loop=True, mirror=is_webcam(source), required=required)
            self.advance()
        return self._camera

    @property
    def picture(self) -> Picture:
        if isinstance(self._source, Picture):
            return self._source
        assert self.camera is not None
        return self.camera.texture

    def advance(self) -> None:
        if self._camera is not self._source and self._camera is not None and self._camera.status == "closed":
            self._camera = None  # the script released it, and gets another when it next asks
        if self._camera is not None:
            self.is_new = self._camera.update()

    def release(self) -> None:
        if self._camera is not None and self._camera is not self._source:
            self._camera.release()


def is_webcam(source: object) -> bool:
    return isinstance(source, int) or str(source).isdecimal() or str(source).startswith("/dev/")
