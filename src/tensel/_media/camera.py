"""A webcam, video, picture or stream as a texture."""

from __future__ import annotations

import os
import struct
import weakref
from collections.abc import Callable, Iterable
from typing import Any, Self

import moderngl
import numpy as np

from tensel._base.arguments import checked_positive, checked_size
from tensel._base.errors import InputError
from tensel._gl import pixels
from tensel._gl.device import Device
from tensel._gl.hosts import is_in_memory
from tensel._gl.programs import Programs
from tensel._gl.scope import StateScope
from tensel._gl.surfaces import Holder, Surfaces, check_holder
from tensel._media.capture import open_feed
from tensel._media.feed import Frame, Status
from tensel._media.images import Upload
from tensel._media.live_feed import LiveFeed
from tensel._media.webcam import BACKENDS, WebcamWishes
from tensel._textures.transform import one_of

_USUAL_SIZE = (640, 480)


class Camera:
    """Frames from a webcam index, a video, a picture, a stream's URL or an iterable of RGB arrays.

    Call `update()` each frame and draw `texture`. `size` and `fps` are wishes to a webcam, and `fps` also
    paces arrays. A video or an iterable can `loop`; if `stepped`, it waits for you and skips no frame. A
    webcam or stream that gives nothing new for `timeout` seconds is opened again. One that is absent at the
    start is a `DeviceError`, unless `required=False`: then `texture` is black until it appears.
    `backend` is how OpenCV reaches a webcam: "v4l2" on Linux, and "msmf" or "dshow" on Windows.
    """

    def __init__(
        self,
        ctx: moderngl.Context,
        source: int | str | os.PathLike[str] | Iterable[Any] | Callable[[], Any] = 0,
        *,
        size: tuple[int, int] | None = None,
        fps: float | None = None,
        mirror: bool = False,
        loop: bool = False,
        stepped: bool = False,
        timeout: float = 2.0,
        required: bool = True,
        backend: str | None = None,
    ) -> None:
        self._device = device = Device.of(ctx)
        size = None if size is None else checked_size(size)
        fps = None if fps is None else checked_positive("fps", fps)
        timeout = checked_positive("timeout", timeout)
        wishes = WebcamWishes(size, fps, None if backend is None else one_of(*BACKENDS)("backend", backend))
        device.enter()
        self._frame_number = self._shown_frame = -1
        self._feed = feed = open_feed(source, wishes, loop=loop, stepped=stepped, timeout=timeout)
        self._stop = weakref.finalize(self, feed.close)
        self._upload = upload = _Upload(device, bool(mirror), feed.is_rgb)
        self._free = weakref.finalize(self, device.garbage.append, upload.release)
        try:
            if required:
                feed.wait()
            first = feed.peek()
            if first is None and required:
                raise feed.error(feed.message)
            # Shown at once, so that the size is known; the first update() still reports it as new.
            upload.show(first.pixels if first else np.zeros((*(size or _USUAL_SIZE)[::-1], 3), np.uint8))
            self._shown_frame = first.number if first else -1
        except BaseException:
            self.release()
            raise
        if isinstance(feed, LiveFeed):
            feed.logs = True

    def update(self) -> bool:
        """Puts the newest frame into `texture`, and says whether there was a new one. Never waits."""
        self._enter()
        return self._show(self._feed.take())

    def step(self) -> bool:
        """Waits for the next frame and puts it into `texture`. False if none is on its way."""
        self._enter()
        self._feed.wait()
        return self._show(self._feed.take())

    @property
    def texture(self) -> moderngl.Texture:
        """The frame in RGB, upright in GL. It is another texture after the source changes its size."""
        self._check_open()
        return self._upload.texture

    @property
    def size(self) -> tuple[int, int]:
        return self.texture.size

    @property
    def frame_number(self) -> int:
        """Which frame `texture` holds, counting dropped ones; -1 before the first update."""
        return self._frame_number

    @property
    def dropped(self) -> int:
        """How many frames were replaced by a newer one before `update` took them."""
        return self._feed.dropped

    @property
    def fps(self) -> float | None:
        """The rate that the source declares."""
        return self._feed.fps

    @property
    def frame_count(self) -> int | None:
        """The length that a file declares."""
        return self._feed.frame_count

    @property
    def status(self) -> Status:
        """One of "connecting", "live", "stalled", "lost", "ended", "still" (a picture) and "closed"."""
        return self._feed.status

    @property
    def message(self) -> str:
        """The cause and remedy while the camera is stalled or lost, or once a video has met damage."""
        return self._feed.message

    def release(self) -> None:
        """Closes the source and frees `texture`. Releasing twice is harmless."""
        self._stop()
        if self._free.detach():
            self._device.dispose(self._upload.release)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()

    def _check_open(self) -> None:
        if not self._free.alive:
            raise InputError("This camera was released. Make a new one, or release it after its last use.")

    def _enter(self) -> None:
        self._check_open()
        self._device.enter()

    def _show(self, frame: Frame | None) -> bool:
        if frame is not None:
            self._upload.show(frame.pixels)
            self._frame_number = self._shown_frame = frame.number
        return frame is not None


def holder_of(picture: Any, upload: Upload) -> Holder:
    """Where a picture is on the GPU, whether it is given as a camera, an array or a pygame surface."""
    if is_in_memory(picture):
        return upload.send(picture)
    holder = picture.texture if isinstance(picture, Camera) else picture
    check_holder(holder)
    return holder


def shown_frame(camera: Camera) -> int:
    """The number of the frame in its texture, also before the first update; -1 for the black stand-in."""
    return camera._shown_frame


class _Upload:
    """Sends frames to the GPU as they are, and turns them upright and into RGB there."""

    def __init__(self, device: Device, mirror: bool, is_rgb: bool) -> None:
        self._device, self._is_rgb = device, is_rgb
        self._program = device.service(Programs).lasting("textures/camera_frame.frag", MIRROR=mirror)
        self._sent: moderngl.Texture | None = None  # the frame as it came
        self._shown: moderngl.Texture | None = None

    @property
    def texture(self) -> moderngl.Texture:
        assert self._shown is not None
        return self._shown

    def show(self, frame: np.ndarray) -> None:
        device = self._device
        height, width, channels = frame.shape
        # GPUs have no three-byte texels, so a driver would widen each one on this thread.
        texels = 3 if channels == 3 and 3 * width <= device.limits.texture_size else 1
        self._sent = self._fitted(self._sent, (texels * width, height), channels // texels)
        self._shown = self._fitted(self._shown, (width, height), 3)
        surfaces = device.service(Surfaces)
        pixels.upload(device, self._sent, frame.reshape(height, texels * width, -1))
        with StateScope(device) as scope:
            surfaces.draw_into(scope, surfaces.inspect(scope, self._shown))
            scope.read_texture(0, self._sent.glo)
            scope.draw(self._program, struct.pack("4i", texels, self._is_rgb, 0, 0))

    def release(self) -> None:
        for texture in filter(None, (self._sent, self._shown)):
            texture.release()
        self._sent = self._shown = None

    def _fitted(self, old: moderngl.Texture | None, size: tuple[int, int], channels: int) -> moderngl.Texture:
        if old is not None and (old.size, old.components) == (size, channels):
            return old
        new = pixels.create_texture(self._device, size, channels)
        if old is not None:
            old.release()
        return new
