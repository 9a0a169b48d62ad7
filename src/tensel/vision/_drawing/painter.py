"""The draws of overlays, with the shaders in shaders/vision."""

from __future__ import annotations

import itertools
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import moderngl

from tensel._gl.device import Barrier, Device
from tensel._gl.inspection import Surface
from tensel._gl.programs import Program, Programs
from tensel._gl.scope import StateScope
from tensel._gl.surfaces import Holder, Surfaces
from tensel._runtime.budget.allowance import Allowance

Four = Sequence[float]
Viewport = tuple[int, int, int, int]

_SPARE_UNIT = 4
_PROGRAMS = (
    "picture",
    "background",
    "tint",
    "classes",
    "ramp",
    "shapes",
    "sprites",
    "shrink",
    "join_mask",
    "fit_edges",
    "soften",
    "cut_out",
    "blur",
    "cover",
    "glow",
    "matte",
    "flow",
)


class View(NamedTuple):
    size: tuple[int, int]  # of the viewport
    up: int  # the way to the picture's top in clip space


class Painter:
    """Get it with `device.service(Painter)`."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._surfaces = device.service(Surfaces)

    def make_programs(self) -> None:
        for name in _PROGRAMS:
            self.program(name)

    def program(self, name: str, **defines: int) -> Program:
        """Of shaders/`name`.frag. A name without a folder is in vision/."""
        vertex = f"vision/{name}.vert" if name in ("shapes", "sprites") else "vision/cover.vert"
        path = name if "/" in name else f"vision/{name}"
        return self._device.service(Programs).lasting(f"{path}.frag", vertex, **defines)

    def sample(self, scope: StateScope, sources: Sequence[Holder]) -> list[Surface]:
        """Binds pictures for bilinear sampling on the first units. Call it before setting up the target."""
        return [self._surfaces.fetchable(scope, holder, unit, True) for unit, holder in enumerate(sources)]

    def target(self, scope: StateScope, holder: Holder | None, viewport: Viewport | None = None) -> View:
        """None is the framebuffer that is bound, in the viewport that is set."""
        if holder is None:
            return View(self._surfaces.draw_into_bound(scope, viewport)[2:], 1)
        surface = self._surfaces.inspect(scope, holder, _SPARE_UNIT)
        self._surfaces.draw_into(scope, surface, viewport)
        return View(viewport[2:] if viewport else surface.size, -1 if surface.top_first else 1)

    @contextmanager
    def passes(self) -> Iterator[Passes]:
        with StateScope(self._device) as scope:
            self._device.barrier(Barrier.DRAWS)  # the host's shaders may have written its pictures
            yield Passes(self, scope)
            # llvmpipe puts off its draws until a barrier, and with them their time.
            self._device.barrier(Barrier.DRAWS)

    def queue_passes(self, kind: type, work: int, draw: Callable[[Passes], None]) -> None:
        """Charges them to the budget whether they fit or not. Passes of one `kind` share a cost."""

        def queue() -> None:
            with self.passes() as passes:
                draw(passes)

        allowance = self._device.service(Allowance)
        allowance.queue_whole(allowance.cost_of(kind, work), queue)

    def inspect(self, holder: Holder) -> Surface:
        return self._surfaces.describe(holder)

    def draw(self, scope: StateScope, name: str, settings: Sequence[Four], quads: int = 1) -> None:
        """`settings` are what vision/settings.glsl gives the shaders."""
        self._device.barrier(Barrier.DRAWS)
        scope.draw(self.program(name), _words(settings), quads)


class Passes:
    """Draws that each cover one of tensel's own textures, and share the saving of the host's state."""

    def __init__(self, painter: Painter, scope: StateScope) -> None:
        self._painter, self._scope, self._has_begun = painter, scope, False

    def fill(
        self,
        target: moderngl.Texture,
        name: str,
        sources: Sequence[moderngl.Texture],
        *settings: Four,
        hosts: Sequence[Holder] = (),
        **defines: int,
    ) -> None:
        """`hosts` are pictures of any kind, on the first units. The first settings describe them."""
        painter, scope = self._painter, self._scope
        abouts = [surface.about for surface in painter.sample(scope, hosts)]
        if self._has_begun:
            scope.device.service(Surfaces).redirect(scope, target)
        else:
            painter.target(scope, target)
            self._has_begun = True
        for unit, source in enumerate(sources, len(hosts)):
            scope.read_texture(unit, source.glo, True)
        scope.draw(painter.program(name, **defines), _words([(-1, -1, 1, 1), *abouts, *settings]), 1)

    def copy(self, source: moderngl.Texture, target: moderngl.Texture) -> None:
        self.fill(target, "textures/copy", [source])


def _words(settings: Sequence[Four]) -> bytes:
    return struct.pack(f"{4 * len(settings)}f", *itertools.chain(*settings))
