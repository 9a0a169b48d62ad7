"""Headless contexts."""

from __future__ import annotations

import ctypes
import os
import re
import sys
import threading
from collections.abc import Iterator
from functools import partial
from typing import Any

import moderngl

from tensel._base import glsl
from tensel._base.errors import DeviceError, InputError
from tensel._base.interrupts import Held
from tensel._gl import sdl
from tensel._gl.device import Device, remedy
from tensel._gl.forks import check_not_forked

_MOST_DEVICES = 32
# How glcontext says that EGL, or a device with that number, is not there.
_NO_MORE_DEVICES = re.compile("not found|not loaded|eglQueryDevicesEXT|requested device index")


def create_context(gpu: int | str | None = None) -> moderngl.Context:
    """A headless context, current on this thread: OpenGL 4.3 if there is one, and else 4.1 or 3.3.

    `gpu`, or else TENSEL_GPU, is a device's number or a part of its name, such as "NVIDIA". The default is
    the first GPU that works, before any renderer on the CPU. An app whose window has a context passes that
    to tensel, and does not call this.
    """
    check_not_forked()
    wanted = _checked(gpu)
    failures: list[str] = []
    passed_over: dict[int, Device] = {}
    try:
        for number, device in _devices(failures):
            if _suits(wanted, number, device):
                return _ready(device)
            passed_over[number] = device
        if wanted is None and passed_over:
            device = passed_over.pop(min(passed_over))
            device.ctx.__enter__()
            return _ready(device)
        raise _refusal(wanted, passed_over, failures)
    finally:
        for device in passed_over.values():
            device.ctx.release()


def _checked(gpu: Any) -> int | str | None:
    gpu = os.environ.get("TENSEL_GPU") if gpu is None else gpu
    if isinstance(gpu, bool) or not isinstance(gpu, int | str | None):
        raise InputError(f"`gpu` is a device's number, or a part of its name such as 'NVIDIA'; got {gpu!r}.")
    if not isinstance(gpu, str):
        return gpu
    # A larger number is a part of a name, as in "4070".
    return int(gpu) if gpu.strip().isdecimal() and int(gpu) < _MOST_DEVICES else gpu.strip() or None


def _suits(wanted: int | str | None, number: int, device: Device) -> bool:
    if wanted is None:
        return not device.profile.is_synchronous
    return (
        wanted == number
        if isinstance(wanted, int)
        else wanted.lower() in f"{device.vendor} {device.renderer}".lower()
    )


def _devices(failures: list[str]) -> Iterator[tuple[int, Device]]:
    """A new context on each device that works, by number. Only EGL, which needs no display, has several."""
    # A thread holds contexts of GLX or of EGL, and glcontext would take the one there for the one it made.
    has_egl = sys.platform.startswith("linux") and not _is_glx_current()
    sdl.put_hidden_context_aside()
    found = False
    for number in range(_MOST_DEVICES * has_egl):
        if device := _newest(failures, backend="egl", device_index=number):
            found = True
            sdl.expect_egl()
            yield number, device
        elif _NO_MORE_DEVICES.search(failures[-1]):
            break
        if "GLCONTEXT_DEVICE_INDEX" in os.environ:  # glcontext then ignores the number
            break
    if not found and (device := _newest(failures)):
        yield 0, device


def _newest(failures: list[str], **settings: Any) -> Device | None:
    for version in glsl.VERSIONS:
        try:
            with Held():
                ctx = moderngl.create_context(require=version, standalone=True, **settings)
        except Exception as error:  # glcontext raises the bare class
            failures.append(str(error).strip())
            if _NO_MORE_DEVICES.search(failures[-1]):
                break
        else:
            return Device.of(ctx)  # marks it now: by its first use, another context may be current
    return None


def _is_glx_current() -> bool:
    try:
        ask = ctypes.CDLL("libGL.so.1").glXGetCurrentContext
    except OSError:
        return False
    ask.restype = ctypes.c_void_p
    return bool(ask())


def _ready(device: Device) -> moderngl.Context:
    device.ask_for_turn = partial(sdl.take_turn, device.ctx, device.gl, threading.current_thread())
    return device.ctx


def _refusal(wanted: int | str | None, devices: dict[int, Device], failures: list[str]) -> DeviceError:
    if not devices:
        return DeviceError(
            f"No OpenGL 3.3 context could be made ({'; '.join(dict.fromkeys(failures))}). {remedy()}"
        )
    listed = "; ".join(f"{number}: {device.renderer}" for number, device in devices.items())
    return DeviceError(
        f"There is no working GPU {wanted!r}. Give `gpu` or TENSEL_GPU the number or a part of the name of "
        f"one of these ({listed}). On Windows and macOS, and after a window on X11, the system chooses."
    )
