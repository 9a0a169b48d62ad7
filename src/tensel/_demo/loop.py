"""The demo: a scene drawn at half size and upscaled by the embedded network, beside bilinear."""

import moderngl
import numpy as np

import tensel as ts
from tensel._base.packages import require
from tensel._base.resources import ASSETS
from tensel._demo.scene import Canvas, Scene, build_program, set_uniforms
from tensel._media.window import Window

MODEL = ASSETS / "upscale_x2.onnx"
_LABELS = ("Bilinear", "tensel network")


class Upscaler:
    """Doubles a texture of `size` into `texture`. The pixels never leave the GPU."""

    def __init__(self, ctx: moderngl.Context, size: tuple[int, int]) -> None:
        width, height = size
        self._worker = ts.Worker(ts.load(MODEL), ctx)
        self._frame = ts.Tensor(ctx, (1, 3, height, width))
        self._worker.prepare(self._frame.shape)
        self.texture = ctx.texture((2 * width, 2 * height), 4)

    def update(self, small: moderngl.Texture) -> None:
        ts.to_tensor(small, self._frame)
        self._worker.schedule(self._frame)
        ts.to_texture(self._worker.peek_output(), self.texture)

    def release(self) -> None:
        for owned in (self._worker, self._frame, self.texture):
            owned.release()


class _Stage:
    """All that has the window's size."""

    def __init__(self, ctx: moderngl.Context, size: tuple[int, int]) -> None:
        self.size = width, height = size
        self.canvas = Canvas(ctx, (max(width // 2, 1), max(height // 2, 1)))
        self.upscaler = Upscaler(ctx, self.canvas.texture.size)
        self.labels = _label_texture(ctx, max(height // 15, 16))

    def release(self) -> None:
        for owned in (self.canvas, self.upscaler, self.labels):
            owned.release()


def run_demo(window: Window) -> None:
    """Runs until the window's loop ends. Its GL objects go with the window's context."""
    ctx = window.ctx
    scene, stage = Scene(ctx), _Stage(ctx, window.size)
    split = build_program(ctx, "screen.vert", "split.frag")
    set_uniforms(split, small=0, upscaled=1, labels=2)
    screen = ctx.vertex_array(split, [])
    seconds, paused, frame_seconds, divider = 0.0, False, 0.0, 0.5

    for dt in window:
        width = window.size[0]
        if stage.size != window.size:
            stage.release()
            stage = _Stage(ctx, window.size)
        paused ^= "space" in window.input.pressed
        if "left" in window.input.buttons | window.input.clicked:
            divider = min(max(window.input.mouse[0] / width, 0), 1)

        scene.draw(stage.canvas, seconds)
        stage.upscaler.update(stage.canvas.texture)

        window.target.use()
        for unit, texture in enumerate((stage.canvas.texture, stage.upscaler.texture, stage.labels)):
            texture.use(unit)
        set_uniforms(split, resolution=window.size, divider=int(divider * width))
        screen.render(vertices=3)

        seconds += 0 if paused else dt
        frame_seconds += (dt - frame_seconds) * 0.2
        if window.frame % 15 == 14:
            window.set_title(f"tensel demo: {1 / frame_seconds:.0f} fps (drag the divider; Space pauses)")


def _label_texture(ctx: moderngl.Context, height: int) -> moderngl.Texture:
    require("cv2", purpose="The demo")
    import cv2

    font, width = cv2.FONT_HERSHEY_SIMPLEX, 5 * height
    scale = height / 54
    sheet = np.zeros((height, width * len(_LABELS)), np.uint8)
    for index, text in enumerate(_LABELS):
        (length, _), _ = cv2.getTextSize(text, font, scale, 1)
        corner = (index * width + (width - length) // 2, round(0.68 * height))
        cv2.putText(sheet, text, corner, font, scale, (255,), 1, cv2.LINE_AA)
    return ctx.texture(sheet.shape[::-1], 1, sheet.tobytes())
