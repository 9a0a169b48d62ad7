"""An animated sculpture court at sunset. The demo draws it, and the embedded network is trained on it."""

import colorsys
from collections.abc import Iterator
from typing import Any

import moderngl
import numpy as np

from tensel._base import glsl
from tensel._demo import meshes
from tensel._demo.meshes import normalised
from tensel._gl.programs import compile_program

Colour = tuple[float, float, float]
# A mesh's name, its model matrix, two colours, and the bands of the second colour along u and v.
Prop = tuple[str, np.ndarray, Colour, Colour, tuple[float, float]]

_IVORY = (0.98, 0.94, 0.86)
_GOLD = (1.0, 0.76, 0.28)
_PLAIN = (0, 0)
_FOCAL_LENGTH = 2.3


class Canvas:
    """A render target with a depth buffer, whose picture ends up in `texture`."""

    def __init__(self, ctx: moderngl.Context, size: tuple[int, int], samples: int = 4) -> None:
        samples = min(samples, ctx.max_samples)
        self.texture = ctx.texture(size, 4)
        self.texture.repeat_x = self.texture.repeat_y = False
        self._attachments = (
            ctx.renderbuffer(size, samples=samples),
            ctx.depth_renderbuffer(size, samples=samples),
        )
        self.framebuffer = ctx.framebuffer(*self._attachments)
        self.resolved = ctx.framebuffer(self.texture)
        self.scope = ctx.scope(self.framebuffer, moderngl.NOTHING)

    def release(self) -> None:
        for owned in (self.scope, self.framebuffer, self.resolved, self.texture, *self._attachments):
            owned.release()


class VelocityBuffer:
    """`texture` holds each pixel's texture coordinate now, minus that in the frame before."""

    def __init__(self, ctx: moderngl.Context, size: tuple[int, int]) -> None:
        self.texture, self._depth = ctx.texture(size, 2, dtype="f2"), ctx.depth_renderbuffer(size)
        self.framebuffer = ctx.framebuffer(self.texture, self._depth)
        self.scope = ctx.scope(self.framebuffer, moderngl.NOTHING)

    def release(self) -> None:
        for owned in (self.scope, self.framebuffer, self.texture, self._depth):
            owned.release()


class Scene:
    """`seed` picks the colours, the sculpture and the camera's path. The demo shows seed 0."""

    def __init__(self, ctx: moderngl.Context, seed: int = 0) -> None:
        self._ctx = ctx
        rng = np.random.default_rng(seed)
        self._hue = (seed * 0.618034) % 1
        self._bearing, self._distance, self._height = rng.uniform((-3, 6.2, 1.2), (3, 9, 3.6))
        self._obelisks, self._gems, self._balls, self._bands = map(
            int, rng.integers((9, 6, 4, 14), (15, 12, 8, 30))
        )
        sun = self._bearing + np.pi + rng.uniform(-0.6, 0.2)
        self._world = {
            "sun": tuple(normalised(np.array([np.cos(sun), 0.17, np.sin(sun)]))),
            "light": tuple(normalised(np.array([np.cos(sun - 0.5), 0.75, np.sin(sun - 0.5)]))),
            "zenith": self._colour(0.68, 0.68, 0.5),
            "horizon": self._colour(0.04, 0.55, 1.0),
            "tile": self._colour(0.66, 0.5, 0.42),
            "tiles_per_metre": rng.uniform(0.7, 1.3),
        }
        self._backdrop = build_program(ctx, "screen.vert", "backdrop.frag")
        self._shadow = build_program(ctx, "prop.vert", "backdrop.frag", SHADOW=True)
        self._surface = build_program(ctx, "prop.vert", "prop.frag")
        self._far_motion = build_program(ctx, "screen.vert", "velocity.frag", BACKDROP=True)
        self._motion = build_program(ctx, "prop.vert", "velocity.frag", VELOCITY=True)
        shapes = {
            "knot": meshes.knot(*[(2, 3), (2, 5), (3, 4), (3, 5), (3, 2)][seed % 5]),
            "hoop": meshes.hoop(),
            "ball": meshes.ball(),
            "gem": meshes.gem(),
            "obelisk": meshes.obelisk(),
            "pedestal": meshes.pedestal(),
        }
        self._buffers = {name: ctx.buffer(vertices.tobytes()) for name, vertices in shapes.items()}
        self._quad = ctx.vertex_array(self._backdrop, [])
        self._far = ctx.vertex_array(self._far_motion, [])
        self._shadows, self._movers = (
            {
                name: ctx.vertex_array(program, [(buffer, "3f 5x4", "position")])
                for name, buffer in self._buffers.items()
            }
            for program in (self._shadow, self._motion)
        )
        self._surfaces = {
            name: ctx.vertex_array(self._surface, [(buffer, "3f 3f 2f", "position", "normal", "uv")])
            for name, buffer in self._buffers.items()
        }

    def draw(self, canvas: Canvas, seconds: float) -> None:
        ctx = self._ctx
        camera = self._camera(seconds, canvas.texture.width / canvas.texture.height)
        for program in (self._backdrop, self._shadow, self._surface):
            set_uniforms(program, **self._world, **camera, resolution=canvas.texture.size)
        props = list(self._props(seconds))
        with canvas.scope:
            canvas.framebuffer.clear()
            self._quad.render(vertices=3)
            ctx.enable(moderngl.CULL_FACE)
            for name, model, *_ in props:
                set_uniforms(self._shadow, model=tuple(model.T.flat))
                self._shadows[name].render()
            ctx.enable(moderngl.DEPTH_TEST)
            for name, model, colour, accent, bands in props:
                set_uniforms(
                    self._surface, model=tuple(model.T.flat), colour=colour, accent=accent, bands=bands
                )
                self._surfaces[name].render()
            # In the scope: with the window bound, moderngl names its back buffer in a way that 3.3 refuses.
            ctx.copy_framebuffer(canvas.resolved, canvas.framebuffer)

    def draw_velocities(self, buffer: VelocityBuffer, seconds: float, last_seconds: float) -> None:
        """As in most games, shadows and highlights have none of their own."""
        size = buffer.texture.size
        camera, last = (self._camera(moment, size[0] / size[1]) for moment in (seconds, last_seconds))
        for program in (self._far_motion, self._motion):
            set_uniforms(program, **camera, last_eye=last["eye"], last_axes=last["axes"], resolution=size)
        with buffer.scope:
            buffer.framebuffer.clear()
            self._far.render(vertices=3)
            self._ctx.enable(moderngl.CULL_FACE | moderngl.DEPTH_TEST)
            for now, before in zip(self._props(seconds), self._props(last_seconds), strict=True):
                set_uniforms(self._motion, model=tuple(now[1].T.flat), last_model=tuple(before[1].T.flat))
                self._movers[now[0]].render()

    def release(self) -> None:
        arrays = (
            self._quad,
            self._far,
            *self._shadows.values(),
            *self._movers.values(),
            *self._surfaces.values(),
        )
        programs = (self._backdrop, self._shadow, self._surface, self._far_motion, self._motion)
        everything: tuple[Any, ...] = (*arrays, *self._buffers.values(), *programs)
        for owned in everything:
            owned.release()

    def _colour(self, hue: float, saturation: float, value: float) -> Colour:
        return colorsys.hsv_to_rgb((self._hue + hue) % 1, saturation, value)

    def _camera(self, seconds: float, aspect: float) -> dict[str, Any]:
        eye = np.array(_around(self._bearing + 0.12 * seconds, self._distance, self._height))
        eye[1] += 0.4 * np.sin(0.3 * seconds)
        back = normalised(eye - (0, 1.55, 0))
        right = normalised(np.cross((0, 1, 0), back))
        return {
            "eye": tuple(eye),
            "axes": (*right, *np.cross(back, right), *back),
            "lens": (_FOCAL_LENGTH / aspect, _FOCAL_LENGTH),
        }

    def _props(self, t: float) -> Iterator[Prop]:
        yield "pedestal", _place((0, 0, 0), 1.5), _IVORY, _IVORY, _PLAIN
        centre = (0, 2.15 + 0.08 * np.sin(t), 0)
        turn = self._bearing + 1.2
        yield (
            "knot",
            _place(centre, 1.15, 0.4 * t - turn, 1.3),
            self._colour(0.5, 0.9, 0.8),
            _IVORY,
            (self._bands, 1),
        )
        for i in range(2):
            yield (
                "hoop",
                _place(centre, 1.5 + 0.16 * i, (0.7 - 1.2 * i) * t + i, 0.5 + 0.6 * i),
                _GOLD,
                _GOLD,
                _PLAIN,
            )
        for i in range(self._obelisks):
            angle = 2 * np.pi * i / self._obelisks
            model = _place(_around(angle, 11, 0), 3.4 + 1.1 * (i % 2), -angle)
            yield "obelisk", model, _IVORY, self._colour(0.97, 0.7, 0.85), (0, 16)
        for i in range(self._gems):
            angle = 2 * np.pi * i / self._gems - 0.35 * t
            model = _place(_around(angle, 2.9, 2.3 + 0.6 * np.sin(2 * angle + t)), 0.27, t + i, 0.3)
            colour = self._colour(i / self._gems, 0.75, 1.0)
            yield "gem", model, colour, colour, _PLAIN
        for i in range(self._balls):
            angle = 2 * np.pi * i / self._balls + 0.25 * t
            model = _place(
                _around(angle, 3.3, 0.42 + 0.7 * abs(np.sin(1.8 * t + 2 * i))), 0.42, t + i, 0.9 * t + i
            )
            yield "ball", model, self._colour(0.98 + 0.14 * i, 0.85, 0.95), _IVORY, (5, 0)


def build_program(ctx: moderngl.Context, vertex: str, fragment: str, **defines: bool) -> moderngl.Program:
    sources = (glsl.assemble(f"demo/{name}", defines, version=330) for name in (fragment, vertex))
    return compile_program(ctx, *sources)


def set_uniforms(program: moderngl.Program, **values: Any) -> None:
    for name, value in values.items():
        # Drivers drop the uniforms that a program does not use.
        uniform = program.get(name, None)
        if isinstance(uniform, moderngl.Uniform):
            uniform.value = value


def _around(angle: float, radius: float, height: float) -> tuple[float, float, float]:
    return radius * np.cos(angle), height, radius * np.sin(angle)


def _place(
    position: tuple[float, float, float], scale: float, yaw: float = 0, pitch: float = 0
) -> np.ndarray:
    about_y = np.array([[np.cos(yaw), 0, np.sin(yaw)], [0, 1, 0], [-np.sin(yaw), 0, np.cos(yaw)]])
    about_x = np.array([[1, 0, 0], [0, np.cos(pitch), -np.sin(pitch)], [0, np.sin(pitch), np.cos(pitch)]])
    model = np.eye(4)
    model[:3, :3], model[:3, 3] = scale * about_y @ about_x, position
    return model
