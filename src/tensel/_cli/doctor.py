"""`tensel doctor`."""

import platform
from importlib import metadata

import click
import moderngl
import numpy as np

import tensel as ts
import tensel.functional as F
from tensel._base.resources import ASSETS
from tensel._cli.common import plain
from tensel._gl.device import Device
from tensel._media.glfw_window import has_display
from tensel._media.window import Window

_PACKAGES = ("moderngl", "numpy", "onnx", "glfw", "huggingface_hub")


@click.command("doctor")
def doctor_command() -> None:
    """Show the renderer and its limits, or what to install. Exits with 1 if tensel cannot run here."""
    describe_software()
    # First, because GLX refuses a thread on which an EGL context has been current.
    row("Window", _window())
    ctx = ts.create_context()
    try:
        describe_device(Device.of(ctx))
        row("Self-test", _self_test(ctx))
    finally:
        ctx.release()


def describe_software() -> None:
    row("tensel", ts.__version__)
    row("Python", f"{platform.python_version()} on {platform.platform()}")
    row("Packages", ", ".join(f"{name} {_version(name)}" for name in _PACKAGES))
    row("OpenCV", _opencv())
    row(
        "onnxruntime",
        _version("onnxruntime", 'only backend="cpu" and `tensel check` need it: pip install onnxruntime'),
    )


def row(name: str, value: object) -> None:
    click.echo(f"{name:<24}{plain(value)}")


def _version(package: str, remedy: str = "install tensel again") -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return f"not installed ({remedy})"


def _opencv() -> str:
    try:
        import cv2
    except ImportError as error:
        return f"does not load ({error}). On Debian or Ubuntu: sudo apt-get install libgl1 libglib2.0-0"
    return cv2.__version__


def describe_device(device: Device) -> None:
    limits = device.limits
    row("Renderer", f"{device.renderer}, by {device.vendor}")
    if device.profile.is_synchronous:
        row("", "This renderer runs on the CPU. If the machine has a GPU, install its driver.")
    row("OpenGL", device.version)
    row("Kernels", "compute shaders" if device.has_compute else "transform feedback, as there is no 4.3")
    if device.has_compute:
        row("Storage block", f"{limits.block_bytes >> 20:,} MiB, {limits.storage_blocks} a shader")
        row("Shared memory", f"{limits.shared_bytes >> 10:,} KiB")
        row("Work groups", f"{limits.groups:,} a dispatch axis")
    row("Texture buffer", f"{limits.texture_buffer_texels:,} texels")
    row("Uniform block", f"{limits.uniform_block_bytes >> 10:,} KiB")
    row("Texture size", f"{limits.texture_size:,} pixels a side")


def _self_test(ctx: moderngl.Context) -> str:
    for name, error, limit in (
        ("the built-in network", _upscaling_error(ctx), 0.02),
        ("layers that share a shader", _sharing_error(ctx), 0.001),
    ):
        if not error < limit:
            raise ts.DeviceError(
                f"This driver ran {name} wrongly (off by {error:.3g}). "
                "Update it; if that does not help, report the lines above."
            )
    return "two networks ran correctly"


def _upscaling_error(ctx: moderngl.Context) -> float:
    """Upscales a ramp of colour with the built-in network, which must give the same ramp in finer steps."""

    def ramp(side: int) -> np.ndarray:
        y, x = (np.indices((side, side), np.float32) + 0.5) / side
        return np.stack([x, y, 1 - x])[None]

    with ts.Worker(ts.load(ASSETS / "upscale_x2.onnx"), ctx) as worker:
        (result,) = worker.run(ramp(32))
    return np.abs(result - ramp(64))[..., 8:-8, 8:-8].max()


def _sharing_error(ctx: moderngl.Context) -> float:
    """Compares with NumPy a network whose layers share programs, with equal parameters and with others.

    A driver that compiles parameters into a program must pick the right copy whenever it returns to it.
    """
    rng, graph = np.random.default_rng(0), ts.FunctionalGraph()
    expected = picture = rng.standard_normal((1, 8, 6, 6), np.float32)
    x = graph.add_input("float32", picture.shape)
    for channels in (8, 8, 16, 16, 16, 32, 32, 32):
        weights = rng.standard_normal((channels, expected.shape[1]), np.float32) / expected.shape[1] ** 0.5
        x = F.flip(F.tanh(F.conv2d(x, weights[..., None, None])), [3])
        expected = np.tanh(np.einsum("oc,nchw->nohw", weights, expected))[..., ::-1]
    with ts.Worker(graph.compile(x), ctx) as worker:
        return np.max([np.abs(worker.run(picture)[0] - expected) for _ in range(2)])


def _window() -> str:
    if not has_display():
        return "no display: `tensel demo` and `tensel play` run headless"
    try:
        # Laptops with two GPUs may give a window another renderer than a headless context.
        with Window((64, 64), "tensel doctor") as window:
            return f"opens on {window.ctx.info['GL_RENDERER']}"
    except ts.DeviceError as error:
        return str(error)
