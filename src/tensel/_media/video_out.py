"""What a recorder and a virtual camera share: the way from a picture on the GPU to a thread."""

from __future__ import annotations

import logging
import queue
import threading
import time
import weakref
from contextlib import suppress
from typing import Any, Protocol, Self

from tensel._base.arguments import checked_positive
from tensel._base.errors import DeviceError, InputError, TenselError
from tensel._base.interrupts import Held, Interruptible
from tensel._gl.canvas import Size
from tensel._gl.device import Device
from tensel._gl.surfaces import Surfaces
from tensel._media.camera import holder_of
from tensel._media.images import Upload
from tensel._media.video_writer import even
from tensel._media.yuv import YuvConverter, YuvFrame

# A frame may be this many frames early, so that a loop at the video's own rate loses none to jitter.
_EARLIEST = 1.25
_UNINTERRUPTED_SECONDS = 5
_SLOWEST, _FASTEST = 0.01, 1000

_log = logging.getLogger("tensel")


def checked_rate(fps: float) -> float:
    if not _SLOWEST <= checked_positive("fps", fps) <= _FASTEST:
        raise InputError(f"`fps` must be from {_SLOWEST} to {_FASTEST} frames a second; got {fps!r}.")
    return float(fps)


class Sink(Protocol):
    """Its methods are called on a thread of its own."""

    delivered: int  # the frames that a failure would not take back

    def send(self, frame: YuvFrame) -> None: ...

    def close(self, length: int) -> None:
        """`length` is when the last frame ends, in frames. It is not called after `send` has raised."""


class _Sender:
    """The thread that feeds a sink. It knows nothing of OpenGL, so it can be stopped from anywhere."""

    def __init__(self, sink: Sink) -> None:
        self.length = 0
        self.failure: Exception | None = None
        self.frames: queue.Queue[YuvFrame | None] = queue.Queue()
        self.sink = sink
        self._thread = threading.Thread(target=self._run, name="tensel-video-out", daemon=True)
        self._thread.start()

    def wait_for_room(self, most: int) -> None:
        with self.frames.not_full:
            while len(self.frames.queue) > most and not self.failure:
                self.frames.not_full.wait(0.1)  # in rounds, so that Ctrl-C is noticed

    def stop(self) -> None:
        with Held():  # a second Ctrl-C should not leave the file unfinished, but must end a hang
            self.frames.put(None)
            if self._thread is not threading.current_thread():
                self._thread.join(_UNINTERRUPTED_SECONDS)
                with Interruptible():
                    self._thread.join()

    def _run(self) -> None:
        try:
            while (frame := self.frames.get()) is not None:
                self.sink.send(frame)
            self.sink.close(self.length)
        except Exception as error:  # on this thread nobody else could see it
            is_ours = isinstance(error, TenselError)
            self.failure = error if is_ours else DeviceError(f"The video output failed: {error!r}")
            _log.warning("%s", self.failure)


class VideoOut:
    """At most `depth` frames are on their way to the sink, so memory is bounded however slow that is."""

    def __init__(
        self, device: Device, sink: Sink, size: Size | None, fps: float, *, wait: bool, depth: int
    ) -> None:
        self._device, self._size, self._fps, self._waits, self._depth = device, size, fps, wait, depth
        self._converter, self._sender = YuvConverter(device), _Sender(sink)
        self._upload = Upload(device)
        self._started: float | None = None
        self._written = self._taken = self._skipped = 0
        self._has_raised = False
        self._stop = weakref.finalize(self, self._sender.stop)  # also at the program's end
        self._free = weakref.finalize(self, device.garbage.append, self._converter.release)

    def write(self, picture: Any) -> bool:
        """Takes any picture that a task would, as it is now. False if it was dropped."""
        if not self._stop.alive:
            raise InputError(f"This {type(self).__name__} was released. Release it after its last `write`.")
        self._device.enter()
        if self._waits:
            self._sender.wait_for_room(self._depth // 2)
            self._raise_failure()
        with Held():
            self._converter.collect(most_left=self._depth // 2 if self._waits else self._depth)
            number = self._number_now()
            is_early = number < self._sender.length
            is_full = not self._waits and len(self._converter) + self._sender.frames.qsize() >= self._depth
            is_taken = not (is_early or is_full or self._sender.failure)
            if is_taken:
                holder = holder_of(picture, self._upload)
                self._size = self._size or even(self._device.service(Surfaces).describe(holder).size)
                self._converter.start(holder, self._size, number)
            if self._started is None:  # only now, since the first conversion compiles
                self._started = time.perf_counter()
            self._sender.length = max(self._sender.length, number + 1)
            self._written += 1
            self._taken += is_taken
            self._skipped += is_early
            self._hand_over()  # last, or this thread would wait for the other to give back the GIL
        return is_taken

    @property
    def size(self) -> Size | None:
        """The video's width and height; None until the first picture has set them."""
        return self._size

    @property
    def frames(self) -> int:
        """How many frames went out, or are on their way."""
        return self._sender.sink.delivered if self._sender.failure else self._taken

    @property
    def dropped(self) -> int:
        """How many of the pictures given to `write` were left out."""
        return self._written - self.frames

    @property
    def skipped(self) -> int:
        """How many of the dropped ones only came faster than `fps`, and so leave no gap."""
        return self._skipped

    @property
    def message(self) -> str:
        """The cause and the remedy, once the output has failed."""
        return str(self._sender.failure or "")

    def release(self) -> None:
        """Sends what is on its way and closes the output. Raises if that has failed; twice is harmless."""
        with Held():
            try:
                if self._free.alive and self._device.is_current:
                    self._converter.collect(most_left=0)
            finally:
                self._hand_over()
                if self._free.detach():
                    self._upload.release()
                    self._taken -= len(self._converter)
                    self._device.dispose(self._converter.release)
                self._stop()
        self._raise_failure()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        # The output's own failure was logged, and must not hide the block's.
        with suppress(*[TenselError] * (kind is not None)):
            self.release()

    def _number_now(self) -> int:
        """The place in the video of a picture that comes now; one that is taken if it comes too early."""
        following = self._sender.length
        if self._waits or self._started is None:
            return following
        now = (time.perf_counter() - self._started) * self._fps
        return max(following, int(now)) if now > following - _EARLIEST else following - 1

    def _hand_over(self) -> None:
        while self._converter.arrived:
            self._sender.frames.put(self._converter.arrived.popleft())

    def _raise_failure(self) -> None:
        if self._sender.failure and not self._has_raised:
            self._has_raised = True
            raise self._sender.failure
