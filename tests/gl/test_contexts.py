"""`create_context` and `current_context`."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import moderngl
import pytest

import tensel as ts
from tensel._gl.device import Device
from tests.gl.window_apps import converts
from tests.support.host import Host, RawGL, snapshot

APPS = Path(__file__).with_name("window_apps.py")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="is about EGL and X11")


@pytest.fixture
def run_app(display):
    def run(*arguments, without=("SDL_",), **variables):
        environment = {name: value for name, value in display.items() if not name.startswith(without)}
        command = [sys.executable, APPS, *arguments]
        done = subprocess.run(
            command, env=environment | variables, capture_output=True, text=True, timeout=200
        )
        assert done.returncode == 0, done.stdout + done.stderr

    return run


def test_the_current_context_is_the_one_that_tensel_made(ctx):
    other = ts.create_context()
    assert ts.current_context() is other
    ctx.__enter__()
    assert ts.current_context() is ctx
    other.release()


def test_attaching_changes_none_of_the_hosts_state(ctx):
    # A context that tensel has never seen, in the state of a host that does not use moderngl.
    hosts = moderngl.create_context(
        standalone=True, **({"backend": "egl"} if sys.platform == "linux" else {})
    )
    gl, switches = RawGL(hosts), [0x884F, 0x8F9D] + [0x8D69] * (hosts.version_code >= 430)

    def state():
        return snapshot(hosts) | {hex(code): gl.get(code) for code in (*switches, 0x8F9E)}

    hosts.simple_framebuffer((4, 4)).use()
    with Host(hosts):
        for switch in switches:
            gl.Disable(switch)
        gl.PrimitiveRestartIndex(7)
        before = state()
        found = ts.current_context()
        assert ts.current_context() is found
        assert state() == before
    converts(found)
    hosts.release()


@on_linux
@pytest.mark.parametrize(
    ("order", "flag", "variables"),
    [
        ("window first", "plain", {}),
        ("context first", "plain", {}),
        pytest.param("window first", "scaled", {}, marks=pytest.mark.slow),
        pytest.param("context first", "scaled", {}, marks=pytest.mark.slow),
        # As on Wayland, where SDL shows every window through EGL.
        pytest.param("window first", "plain", {"SDL_VIDEO_X11_FORCE_EGL": "1"}, marks=pytest.mark.slow),
        pytest.param("context first", "plain", {"SDL_FRAMEBUFFER_ACCELERATION": "1"}, marks=pytest.mark.slow),
    ],
)
def test_a_headless_context_beside_a_plain_pygame_window(run_app, order, flag, variables):
    # SDL draws with OpenGL 2, which the stand-in for a Mac refuses.
    run_app("plain_pygame", order, flag, without=("SDL_", "MESA_GL"), **variables)


def test_a_window_that_opens_again_has_a_new_context(run_app):
    run_app("pygame_opens_again")


@pytest.mark.parametrize("api", ["native", pytest.param("egl", marks=[on_linux, pytest.mark.slow])])
def test_windows_that_share_objects_have_a_context_each(run_app, api):
    run_app("glfw_windows", api)


@pytest.fixture
def machine(ctx, monkeypatch):
    """Gives EGL the named devices, of which None does not start. All of them are this machine's first."""
    create, made = moderngl.create_context, []

    def install(*renderers):
        def create_context(device_index, **settings):
            if device_index >= len(renderers):
                raise Exception(f"requested device index {device_index}, but found {len(renderers)} devices")
            if renderers[device_index] is None:
                raise Exception("eglInitialize failed (0x3001)")
            made.append(Device.of(create(**settings)))
            device = made[-1]
            device.vendor, device.renderer = "", renderers[device_index]
            device.profile = replace(device.profile, is_synchronous=device.renderer == "llvmpipe")
            return device.ctx

        monkeypatch.setattr(moderngl, "create_context", create_context)
        return made

    monkeypatch.delenv("TENSEL_GPU", raising=False)
    yield install
    for device in made:
        device.ctx.release()


@on_linux
@pytest.mark.parametrize(
    ("renderers", "gpu", "variable", "chosen"),
    [
        ([None, "llvmpipe", "Intel UHD", "NVIDIA RTX 4070"], None, "", "Intel UHD"),
        (["llvmpipe", None], None, "", "llvmpipe"),
        (["Intel UHD", "NVIDIA RTX 4070"], "nvidia", "intel", "NVIDIA RTX 4070"),
        (["Intel UHD", "NVIDIA RTX 4070"], None, " 4070", "NVIDIA RTX 4070"),
        (["Intel UHD", None, "llvmpipe"], None, "2", "llvmpipe"),
        (["llvmpipe", "Intel UHD"], 0, "1", "llvmpipe"),
    ],
)
def test_choosing_among_gpus(machine, monkeypatch, renderers, gpu, variable, chosen):
    made = machine(*renderers)
    monkeypatch.setenv("TENSEL_GPU", variable)
    ctx = ts.create_context(gpu=gpu)
    assert [(device.ctx, device.renderer) for device in made if not device.is_destroyed] == [(ctx, chosen)]
    assert ts.Tensor.from_numpy(ctx, [7]).numpy() == [7]


@on_linux
@pytest.mark.parametrize("gpu", ["Radeon", 1, -1])
def test_a_gpu_that_is_not_there_is_refused_with_those_that_are(machine, gpu):
    made = machine("Intel UHD", None, "llvmpipe")
    with pytest.raises(ts.DeviceError, match=rf"no working GPU {gpu!r}.*0: Intel UHD; 2: llvmpipe"):
        ts.create_context(gpu=gpu)
    assert all(device.is_destroyed for device in made)


def test_gpu_is_a_number_or_a_name():
    with pytest.raises(ts.InputError, match="part of its name"):
        ts.create_context(gpu=True)
