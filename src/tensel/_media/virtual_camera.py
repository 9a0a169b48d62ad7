"""Shows pictures to other programs as a webcam."""

from __future__ import annotations

import sys

import moderngl

from tensel._base.arguments import checked_size
from tensel._base.errors import DeviceError
from tensel._base.packages import require
from tensel._gl.canvas import Size
from tensel._gl.device import Device
from tensel._media.video_out import VideoOut, checked_rate
from tensel._media.video_writer import even
from tensel._media.yuv import YuvFrame
from tensel._textures.transform import one_of

# Enough for the frames that a GPU is behind. More would only add delay.
_DEPTH = 4


class VirtualCamera(VideoOut):
    """Sends pictures to a virtual webcam, through pyvirtualcam. Call `write(picture)` each frame.

    `write` never waits: it sends at most `fps` pictures a second, fitted into `size`, and drops one if the
    device is behind. `device` and `backend` are pyvirtualcam's; by default it takes the first that is free.
    """

    def __init__(
        self,
        ctx: moderngl.Context,
        size: tuple[int, int],
        fps: float = 30,
        *,
        device: str | None = None,
        backend: str | None = None,
    ) -> None:
        gpu, size, fps = Device.of(ctx), even(checked_size(size)), checked_rate(fps)
        gpu.enter()
        self._webcam = _Webcam(size, fps, device, backend)
        super().__init__(gpu, self._webcam, size, fps, wait=False, depth=_DEPTH)

    @property
    def device(self) -> str:
        """The name to choose in other programs, or on Linux the device's path."""
        return self._webcam.name


class _Webcam:
    def __init__(self, size: Size, fps: float, device: str | None, backend: str | None) -> None:
        require("pyvirtualcam", purpose="A virtual camera")
        import pyvirtualcam

        if backend is not None:
            backend = one_of(*pyvirtualcam.camera.BACKENDS)("backend", backend)
        try:
            self._camera = pyvirtualcam.Camera(
                *size, fps, fmt=pyvirtualcam.PixelFormat.I420, device=device, backend=backend
            )
        except RuntimeError as error:
            raise DeviceError(f"No virtual camera could be opened ({error}). {_remedy()}") from None
        self.name: str = self._camera.device
        self.delivered = 0

    def send(self, frame: YuvFrame) -> None:
        try:
            self._camera.send(frame.planar())
        except Exception as error:  # each back end has errors of its own
            self._camera.close()
            raise DeviceError(
                f"The virtual camera {self.name} takes no more frames ({error}). Open it again."
            ) from error
        self.delivered += 1

    def close(self, length: int) -> None:
        self._camera.close()


def _remedy() -> str:
    if sys.platform == "linux":
        return (
            "Install v4l2loopback (on Debian or Ubuntu: sudo apt-get install v4l2loopback-dkms), "
            "and load it: sudo modprobe v4l2loopback exclusive_caps=1"
        )
    return "Install OBS Studio, start its virtual camera once, and stop it again."
