"""A task's conversions. Each is charged to the budget, and spread over frames where it would not fit."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import moderngl

from tensel._gl.canvas import Canvas
from tensel._gl.device import Device
from tensel._gl.scope import StateScope
from tensel._gl.surfaces import Holder, Surfaces
from tensel._runtime.budget.allowance import Allowance, Bands
from tensel._runtime.budget.costs import Cost
from tensel._runtime.tensor import Tensor
from tensel._textures import TextureTransform
from tensel._textures.convert import bind_to_tensor, bind_to_texture
from tensel.vision._core.results import Size

Bind = Callable[[StateScope], Bands]

_COPY_WORK = 4  # for each pixel


class Conversions:
    """The methods that are generators yield where the frame's time has run out.

    The host draws its next picture meanwhile, and may show the last result. So a conversion that is spread
    reads a copy of the picture, or draws into a spare texture that is copied to the result at the end.
    """

    def __init__(self, device: Device) -> None:
        self._device = device
        self._surfaces = device.service(Surfaces)
        self._kept = Canvas(device)
        self._spares: dict[Canvas, Canvas] = {}
        self.always_spreads = False
        self._usual_fills: dict[tuple, tuple[Tensor, TextureTransform]] = {}
        self._is_warming_up = False

    @contextmanager
    def warming_up(self) -> Iterator[None]:
        """Makes the textures that spreading needs, and notes for `rehearse` what is done with the picture."""
        self.always_spreads = self._is_warming_up = True
        try:
            yield
        finally:
            self.always_spreads = self._is_warming_up = False

    def rehearse(self, picture: Holder) -> None:
        """Reads this picture in each way that the task will, since a driver may compile for each format."""
        for source in picture, self.keep(picture):
            for tensor, transform in self._usual_fills.values():
                with StateScope(self._device) as scope:
                    _filling(source, tensor, transform)(scope).queue(0, 1)

    def keep(self, picture: Holder, canvas: Canvas | None = None) -> moderngl.Texture:
        """A copy of the picture, which lasts until the next in that canvas."""
        cost = self._copy_cost(self._surfaces.describe(picture).size)
        return self._allowance.queue_whole(
            cost, partial(self._surfaces.snapshot, picture, canvas or self._kept)
        )

    def to_tensors(self, picture: Holder, *fills: tuple[Tensor, TextureTransform]) -> Iterator[None]:
        """It is done with `picture` before it first yields."""
        if self._is_warming_up:
            self._usual_fills |= {(fill[0].shape, fill[1].with_region(None)): fill for fill in fills}
        if picture is not self._kept.texture:
            surface = self._surfaces.describe(picture)
            while (
                fills and surface.is_fetchable and self._at_once(_filling(picture, *fills[0]), surface.size)
            ):
                fills = fills[1:]
            if fills:
                picture = self.keep(picture)
        for tensor, transform in fills:
            yield from self._spread(_filling(picture, tensor, transform))

    def to_canvas(
        self, tensor: Tensor, canvas: Canvas, size: Size, transform: TextureTransform
    ) -> Generator[None, None, moderngl.Texture]:
        return (yield from self.to_canvases([(tensor, canvas, transform)], size))[0]

    def to_canvases(
        self, draws: Sequence[tuple[Tensor, Canvas, TextureTransform]], size: Size
    ) -> Generator[None, None, list[moderngl.Texture]]:
        """The textures all change in one frame, so that they always show the same result."""
        for tensor, canvas, transform in draws:
            texture = canvas.fit(size)
            drawing = partial(bind_to_texture, tensor=tensor, target=texture, transform=transform)
            if len(draws) == 1 and self._at_once(drawing, size):
                return [texture]
            yield from self.to_spare(tensor, canvas, size, transform)
        return (yield from self.show([canvas for _, canvas, _ in draws], size))

    def to_spare(
        self, tensor: Tensor, canvas: Canvas, size: Size, transform: TextureTransform
    ) -> Iterator[None]:
        """Draws what the canvas gets at `show`."""
        texture = canvas.fit(size)
        spare = self._spares.setdefault(canvas, Canvas(self._device, texture.components, texture.dtype))
        return self._spread(
            partial(bind_to_texture, tensor=tensor, target=spare.fit(size), transform=transform)
        )

    def show(self, canvases: Sequence[Canvas], size: Size) -> Generator[None, None, list[moderngl.Texture]]:
        def copy() -> None:
            for canvas in canvases:
                self._surfaces.copy(self._spares[canvas].fit(size), canvas.fit(size))

        while not self._allowance.transfer(self._copy_cost((size[0], size[1] * len(canvases))), copy):
            yield
        return [canvas.fit(size) for canvas in canvases]

    def cover(self, tensor: Tensor, texture: moderngl.Texture, transform: TextureTransform) -> Iterator[None]:
        """Draws all of a texture that nothing shows yet. The tensor's edge is repeated outside its region."""
        return self._spread(
            partial(bind_to_texture, tensor=tensor, target=texture, transform=transform, covers=True)
        )

    def cut_out(
        self,
        tensor: Tensor,
        texture: moderngl.Texture,
        transform: TextureTransform,
        batch: int,
        box: Sequence[int],
    ) -> Iterator[None]:
        """Draws into a box of a texture that nothing shows yet, and makes the rest black."""
        return self._spread(
            partial(
                bind_to_texture, tensor=tensor, target=texture, transform=transform, batch=batch, within=box
            )
        )

    def release(self) -> None:
        for canvas in self._kept, *self._spares.values():
            canvas.release()

    @property
    def _allowance(self) -> Allowance:
        return self._device.service(Allowance)

    def _copy_cost(self, size: Size) -> Cost:
        return self._allowance.cost_of(Canvas, _COPY_WORK * size[0] * size[1])

    def _at_once(self, bind: Bind, size: Size) -> bool:
        """Does all of it, if it fits or is no slower than the copy that spreading it would take."""
        allowance = self._allowance
        with StateScope(self._device) as scope:
            bands = bind(scope)
            cost = allowance.cost_of_bands(bands)
            limit = max(allowance.left, allowance.forecast(self._copy_cost(size)))
            if self.always_spreads or allowance.forecast(cost) > limit:
                return False
            allowance.queue_whole(cost, partial(bands.queue, 0, bands.total))
        return True

    def _spread(self, bind: Bind) -> Iterator[None]:
        first = 0
        while True:
            with StateScope(self._device) as scope:
                bands = bind(scope)
                first = self._allowance.queue_bands(bands, first)
            if first == bands.total:
                return
            yield


def _filling(picture: Holder, tensor: Tensor, transform: TextureTransform) -> Bind:
    # One infinite pixel of a game's HDR picture would make all of a network's outputs NaN.
    return partial(bind_to_tensor, source=picture, tensor=tensor, transform=transform, is_finite=True)
