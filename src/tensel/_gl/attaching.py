"""A moderngl context for a host that has none."""

from __future__ import annotations

from functools import partial

import _moderngl
import moderngl

from tensel._base.errors import DeviceError
from tensel._base.interrupts import Held
from tensel._gl import api, sdl
from tensel._gl.device import Device, is_released
from tensel._gl.forks import check_not_forked

_FRAMEBUFFER_BINDINGS = {api.DRAW_FRAMEBUFFER: 0x8CA6, api.READ_FRAMEBUFFER: 0x8CAA}
_SEAMLESS_CUBE_MAPS, _PRIMITIVE_RESTART, _RESTART_INDEX, _FIXED_RESTART = 0x884F, 0x8F9D, 0x8F9E, 0x8D69
_MAX_DRAW_BUFFERS = 0x8824
_attached: list[moderngl.Context] = []  # the host need not keep them


def current_context() -> moderngl.Context:
    """The moderngl context for the OpenGL context that is current on this thread: the same one each time.

    It changes none of the host's OpenGL state.
    """
    check_not_forked()
    devices = Device.living()
    for device in reversed(devices):
        device.ask_for_turn()
    for device in devices:
        if device.is_current and device.mark.is_in_current_context:
            return device.ctx
    if sdl.has_hidden_context():
        raise DeviceError(
            "This pygame window has no OpenGL context. Open it with the flag pygame.OPENGL, or keep it "
            "as it is and call tensel.create_context()."
        )
    with Held():
        ctx = _attach()
        Device.of(ctx)
        _attached.append(ctx)
    return ctx


def _attach() -> moderngl.Context:
    try:
        loader = _moderngl.DefaultLoader()
    except RuntimeError:
        raise _none_current() from None
    gl = api.Calls(loader.load_opengl_function)
    if not (text := gl.GetString(api.VERSION)):
        raise _none_current()
    if text.startswith(b"OpenGL ES"):
        raise DeviceError(
            "The current context is OpenGL ES. Ask for desktop OpenGL when you open the window."
        )
    version = 100 * int(text[:1]) + 10 * int(text[2:3])
    Device.check_version(version)

    earlier = moderngl._store.default_context  # type: ignore[attr-defined]
    if _is_for_current_window(earlier, gl, version):
        return earlier
    undo = _undoing_moderngl(gl, version)
    gl.BindFramebuffer(api.DRAW_FRAMEBUFFER, 0)  # moderngl would bind another one's attachment to measure it
    moderngl.init_context(loader)
    ctx = moderngl.get_context()
    moderngl._store.default_context = earlier or ctx  # type: ignore[attr-defined]
    for call in undo:
        call()
    return ctx


def _is_for_current_window(ctx: moderngl.Context | None, gl: api.Calls, version: int) -> bool:
    """Of a context that the host made itself. moderngl keeps no link to it, but leaves a switch on."""
    if ctx is None or is_released(ctx) or ctx.screen is None or ctx in (d.ctx for d in Device.living()):
        return False
    return ctx.version_code == version and bool(gl.IsEnabled(_SEAMLESS_CUBE_MAPS))


def _undoing_moderngl(gl: api.Calls, version: int) -> list[partial]:
    """The calls that put back what moderngl sets when it attaches. Hosts keep their own record of it."""
    switches = [_SEAMLESS_CUBE_MAPS, _PRIMITIVE_RESTART] + [_FIXED_RESTART] * (version >= 430)
    calls = [partial(gl.Disable, switch) for switch in switches if not gl.IsEnabled(switch)]
    calls.append(partial(gl.PrimitiveRestartIndex, gl.integer(_RESTART_INDEX)))
    for target, binding in _FRAMEBUFFER_BINDINGS.items():
        calls.append(partial(gl.BindFramebuffer, target, gl.integer(binding)))
    if version < 400:
        return [*calls, partial(gl.BlendFuncSeparate, *map(gl.integer, api.BLEND_FACTORS))]
    for index in range(gl.integer(_MAX_DRAW_BUFFERS)):
        factors = [gl.indexed(factor, index) for factor in api.BLEND_FACTORS]
        calls.append(partial(gl.BlendFuncSeparatei, index, *factors))
    return calls


def _none_current() -> DeviceError:
    return DeviceError(
        "No OpenGL context is current on this thread. Call this after the window is open, from the thread "
        "that draws (in Qt, from initializeGL or paintGL). Without an OpenGL window, call "
        "tensel.create_context()."
    )
