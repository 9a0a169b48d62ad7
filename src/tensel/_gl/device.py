"""What tensel keeps per OpenGL context: its limits, raw calls and shared objects."""

from __future__ import annotations

import itertools
import sys
import weakref
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import moderngl

from tensel._base import glsl
from tensel._base.errors import DeviceError, InputError
from tensel._base.interrupts import Held
from tensel._base.profile import profile_for
from tensel._gl import api, forks
from tensel._gl.context_mark import ContextMark
from tensel._gl.sync import Fence

T = TypeVar("T")

_MIN_LOD = 0x813A
_marks = itertools.count(0x7E0000)  # no host gives a sampler such a level of detail
_devices: weakref.WeakValueDictionary[int, Device] = weakref.WeakValueDictionary()


class Barrier:
    """What is to come next, and so must see what shaders have written so far. Combine them with `|`."""

    KERNELS = api.SHADER_STORAGE_BARRIER | api.TEXTURE_FETCH_BARRIER
    DRAWS = api.TEXTURE_FETCH_BARRIER | api.FRAMEBUFFER_BARRIER
    TRANSFERS = api.BUFFER_UPDATE_BARRIER
    ANYTHING = api.ALL_BARRIERS


@dataclass(frozen=True)
class Limits:
    """Device limits. The defaults are the least that OpenGL 4.3 guarantees."""

    block_bytes: int = 1 << 24
    storage_blocks: int = 8
    texture_buffer_texels: int = 65536
    uniform_block_bytes: int = 16384
    shared_bytes: int = 32768
    groups: int = 65535
    texture_size: int = 16384

    @classmethod
    def query(cls, gl: api.GL, has_compute: bool = True) -> Limits:
        common = cls(
            block_bytes=0,
            storage_blocks=0,
            texture_buffer_texels=gl.integer(0x8C2B),
            uniform_block_bytes=gl.integer(0x8A30),
            shared_bytes=0,
            texture_size=gl.integer(0x0D33),
        )
        if not has_compute:
            return common
        return replace(
            common,
            # Shaders index with 32-bit integers, and some drivers report an all-ones size.
            block_bytes=min(gl.integer64(0x90DE) & 0xFFFFFFFF or 1 << 31, 1 << 31),
            storage_blocks=min(gl.integer(0x90DB), gl.integer(0x90DD)),
            shared_bytes=gl.integer(0x8262),
            groups=max(gl.indexed(0x91BE, 0), cls.groups),  # AMD's 2**32 - 1 may arrive as -1
        )


class Device:
    """One per context. Get it with `Device.of(ctx)`, and call `enter()` first in every public call."""

    def __init__(self, ctx: moderngl.Context) -> None:
        forks.check_not_forked()
        forks.note_driver()
        self.ctx = ctx
        self.gl = gl = api.GL(ctx)
        if not gl.GetString(api.VERSION):
            raise _not_current()
        self.vendor, self.renderer, self.version = (
            gl.GetString(name).decode(errors="replace") for name in (api.VENDOR, api.RENDERER, api.VERSION)
        )
        self.profile = profile_for(self.vendor, self.renderer, self.version)
        self.glsl_version = next(version for version in glsl.VERSIONS if version <= ctx.version_code)
        self.has_compute = self.glsl_version >= glsl.COMPUTE
        self.limits = Limits.query(gl, self.has_compute)
        # Finalisers may run on any thread, so they only queue their work here.
        self.garbage: deque[Callable[[], None]] = deque()
        self._services: dict[Callable[[Device], Any], Any] = {}
        # A portable "am I current?": another context has no sampler of this name with this setting.
        self._marker, self._mark = gl.generate(gl.GenSamplers), next(_marks)
        gl.SamplerParameteri(self._marker, _MIN_LOD, self._mark)
        self.mark = ContextMark(gl)  # slower to check, but contexts that share objects differ in it
        # Makes the context current again, if a library has only borrowed its thread.
        self.ask_for_turn: Callable[[], None] = lambda: None
        _devices[self._mark] = self

    @staticmethod
    def living() -> list[Device]:
        """Oldest first."""
        return [device for device in _devices.values() if not device.is_destroyed]

    @staticmethod
    def check_version(version: int) -> None:
        if version < glsl.VERSIONS[-1]:
            raise DeviceError(
                f"This context is OpenGL {version // 10 / 10}, and tensel needs 3.3. Ask for a core "
                f"context of 4.3 when you open the window, or of 3.3 where there is none. {remedy()}"
            )

    @classmethod
    def of(cls, ctx: moderngl.Context) -> Device:
        device = getattr(ctx, "_tensel_device", None)
        if isinstance(device, Device):
            return device
        if isinstance(version := getattr(ctx, "version_code", None), int):
            cls.check_version(version)
        if not isinstance(ctx, moderngl.Context):
            raise InputError(
                f"Expected a moderngl.Context, got {type(ctx).__name__}. "
                "Pass your app's context, or tensel.create_context()."
            )
        if is_released(ctx):
            raise _released()
        device = cls(ctx)
        ctx._tensel_device = device  # type: ignore[attr-defined]
        return device

    @property
    def is_destroyed(self) -> bool:
        """Whether the context was released, and all its objects with it."""
        return is_released(self.ctx)

    @property
    def is_current(self) -> bool:
        gl = self.gl
        if self.is_destroyed or forks.has_inherited_driver():
            return False
        has_marker = bool(gl.GetString(api.VERSION) and gl.IsSampler(self._marker))
        return has_marker and gl.ask(gl.GetSamplerParameteriv, self._marker, _MIN_LOD)[0] == self._mark

    def enter(self) -> None:
        """Checks that GL calls made now reach this context, and frees what was garbage collected."""
        if not self.is_current:
            forks.check_not_forked()
            if self.is_destroyed:
                raise _released()
            self.ask_for_turn()
            if not self.is_current:
                raise _not_current()
        while self.garbage:
            with Held():
                self.garbage.popleft()()

    def barrier(self, before: int) -> None:
        """Without compute shaders, OpenGL keeps all in order by itself."""
        if self.has_compute:
            self.gl.MemoryBarrier(before)
        elif self.profile.is_synchronous:
            self.gl.Finish()  # what a barrier is to llvmpipe, which puts off its draws and their time

    def fence(self) -> Fence:
        return Fence(self.gl)

    def flush(self) -> None:
        """Has the GPU start on what is queued."""
        self.gl.Flush()

    def finish(self) -> None:
        """Waits for all that is queued."""
        self.gl.Finish()

    def dispose(self, release: Callable[[], None]) -> None:
        """Calls `release` now if the context is current, else at its next use."""
        if self.is_current:
            release()
        elif not self.is_destroyed:
            self.garbage.append(release)

    def own(self, wrapper: T) -> T:
        """Exempts a moderngl object from `gc_mode`.

        Its finaliser would delete the object's number on any thread, in whichever context is current there.
        """
        wrapper.ctx = _WithoutCollection(self.ctx)  # type: ignore[attr-defined]
        return wrapper

    def service(self, factory: Callable[[Device], T]) -> T:
        """The one `factory(self)` of this context, such as its program cache."""
        if factory not in self._services:
            self._services[factory] = factory(self)
        return self._services[factory]


class _WithoutCollection:
    gc_mode = None

    def __init__(self, ctx: moderngl.Context) -> None:
        self._ctx = ctx

    def __getattr__(self, name: str) -> Any:
        return getattr(self._ctx, name)


def is_released(wrapper: Any) -> bool:
    """Of a moderngl context, or any of its objects."""
    return type(wrapper.mglo).__name__ == "InvalidObject"


def remedy() -> str:
    """What a user of this platform can do to get OpenGL."""
    if sys.platform == "darwin":
        return "macOS gives OpenGL 4.1 only to a request for a core, forward-compatible context."
    if sys.platform == "win32":
        return "Install the current graphics driver from the maker of your GPU."
    return (
        "Install your GPU's driver, or Mesa (on Debian or Ubuntu: "
        "sudo apt-get install libegl1 libgl1 libgl1-mesa-dri)."
    )


def _released() -> DeviceError:
    return DeviceError("The OpenGL context was released. Make new tensors and workers on a live context.")


def _not_current() -> InputError:
    return InputError(
        "The OpenGL context is not current on this thread. Call tensel from the thread that draws, "
        "while its window is open and its context is current."
    )
