"""Draws pictures and results into the host's framebuffer."""

from __future__ import annotations

import colorsys
import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Literal, NamedTuple, Self

import moderngl
import numpy as np

from tensel._base.errors import InputError
from tensel._gl import pixels
from tensel._gl.canvas import Canvas
from tensel._gl.device import Device
from tensel._gl.hosts import is_in_memory
from tensel._gl.inspection import Inspector
from tensel._gl.scope import StateScope
from tensel._gl.surfaces import Holder, Surfaces
from tensel._media.camera import Camera, holder_of
from tensel._media.images import Upload
from tensel._textures.transform import one_of
from tensel.vision._core import arguments, topology
from tensel.vision._core.pictures import USUAL_SIZE, Picture, stand_ins
from tensel.vision._core.results import (
    Category,
    ClassMap,
    Clock,
    DepthMap,
    Detection,
    FilteredImage,
    Items,
    Landmarks,
    Result,
    Segmentation,
    Size,
    Stamp,
    Velocities,
)
from tensel.vision._core.topology import FACE_POINTS, NOSE_TIP
from tensel.vision._drawing import shapes
from tensel.vision._drawing.matte import Backdrop, Matte
from tensel.vision._drawing.painter import Four, Painter, View, Viewport

Color = Sequence[float]

_WHOLE_AND_OPAQUE = (1, 1, 1, 0)  # the settings of picture.frag
_OFF_THE_TARGET = (-2, -2, 1, 1)
# llvmpipe compiles a shader for each side of a texture that is a power of two, and for each that is not.
_MASK_SIZES = ((4, 4), (4, 3), (3, 4), (3, 3))
_AXES = (1.0, 0.2, 0.2, 1.0), (0.2, 1.0, 0.2, 1.0), (0.2, 0.4, 1.0, 1.0)
_BATCH = 4096
_REMEMBERED_MESHES = 32
_FIRST_HUE, _GOLDEN_TURN, _SATURATION = 0.42, 0.381966, 0.7
_check_fit = one_of("stretch", "letterbox", "crop")


class _Stage(NamedTuple):
    """Where a picture lies in the target."""

    scope: StateScope
    sources: list[Four]  # as `Surface.about`
    view: View  # the rest counts its pixels from the top left
    origin: np.ndarray
    scale: np.ndarray
    corners: Four  # of the picture, in clip space

    def place(self, points: Any) -> np.ndarray:
        return self.origin + self.scale * np.asarray(points, np.float64)


class Overlay:
    """Draws over what `target` holds, and leaves all GL state as it was. A result of None draws nothing.

    `target` is a framebuffer or a texture; by default the framebuffer that OpenGL has bound. The picture
    fills `viewport` (x, y, width, height from the bottom left) as `fit` says: by default all of `target`, or
    without one the viewport that is set. All three are attributes that you may change between draws. Colours
    are (r, g, b) or (r, g, b, a) from 0 to 1.
    """

    def __init__(
        self,
        ctx: moderngl.Context,
        target: Holder | None = None,
        *,
        viewport: Viewport | None = None,
        fit: Literal["stretch", "letterbox", "crop"] = "stretch",
    ) -> None:
        self._device = device = Device.of(ctx)
        device.enter()
        self.target, self.viewport, self.fit = target, viewport, _check_fit("fit", fit)
        self._painter, self._matte = device.service(Painter), Matte(device)
        self._rows, self._font, self._empty = Canvas(device, 4, "f4"), Canvas(device, 1), Canvas(device, 1)
        self._picture_upload, self._backdrop_upload = Upload(device), Upload(device)
        self._painter.make_programs()
        self._meshes: dict[int, np.ndarray] = {}
        self._is_released = False
        self._table = self._rows.fit((shapes.ROW // 4, _BATCH))
        strip, _ = shapes.font()
        self._letters = self._font.fit((strip.shape[1], strip.shape[0]))
        pixels.upload(device, self._letters, strip[..., None])

    def prepare(self, picture: Picture | Size = USUAL_SIZE) -> Self:
        """Compiles for the target, and for pictures like this one or of this (width, height). Draws nothing.

        It blocks, so that no later draw hitches.
        """
        self._enter()
        target, viewport, scratch, mask = (
            self.target,
            self.viewport,
            Canvas(self._device),
            Canvas(self._device, 1),
        )
        try:
            self.viewport = _OFF_THE_TARGET
            if target is None and not self._device.service(Surfaces).has_bound():
                self.target = scratch.fit((3, 3))
            self.text("?")
            self._rehearse_maps()
            with stand_ins(self._device, picture, self._picture_upload) as pictures:
                for number, holder in enumerate(pictures):
                    stamp = Stamp(0, self._size_of(holder), 0.0, Clock())
                    for size in _MASK_SIZES[-1:] if number else _MASK_SIZES:
                        self._rehearse(holder, Segmentation(stamp, mask.fit(size)))
            self._device.finish()
        finally:
            self.target, self.viewport = target, viewport
            scratch.release()
            mask.release()
        return self

    def _rehearse(self, picture: Holder, result: Segmentation) -> None:
        self.picture(picture)
        self.background(picture, result)
        self.background(picture, result, replace=picture, feather=0.01, light_wrap=1)
        self.matte(picture, result)
        self.mask(result)
        self.mask(result, picture)

    def _rehearse_maps(self) -> None:
        """Draws each kind of texture that tasks give."""
        kinds: list[tuple[Callable[..., Result], int, str]] = [(DepthMap, 1, "f4"), (Velocities, 2, "f4")]
        kinds += [(FilteredImage, 4, dtype) for dtype in ("f1", "f2")]
        kinds += [
            (lambda stamp, texture: ClassMap(stamp, texture, texture), 1, dtype) for dtype in ("f1", "nu2")
        ]
        for (kind, channels, dtype), size in itertools.product(kinds, _MASK_SIZES):
            canvas = Canvas(self._device, channels, dtype)
            try:
                self.draw(kind(Stamp(0, size, 0.0, Clock()), canvas.fit(size)))
            finally:
                canvas.release()

    # Pictures and masks

    def picture(self, picture: Picture | FilteredImage | None) -> None:
        """Draws a camera's frame, a texture, an array, or the result of an ImageFilter."""
        if picture is None:
            return
        holder = picture.texture if isinstance(picture, FilteredImage) else self._holder_of(picture)
        with self._stage(self._size_of(holder), holder) as stage:
            self._painter.draw(stage.scope, "picture", [stage.corners, *stage.sources, _WHOLE_AND_OPAQUE])

    def background(
        self,
        picture: Picture,
        result: Segmentation | None,
        *,
        blur: float = 0.03,
        replace: Picture | Color | None = None,
        feather: float = 0,
        light_wrap: float = 0,
    ) -> None:
        """Draws the picture with all but its people blurred, or replaced by a colour or another picture.

        With no result, all of it is. `blur` and `feather`, which softens the edge, are standard deviations in
        picture heights. `light_wrap`, from 0 to 1, lets the backdrop's light spill over the edge.
        """
        holder, strength = self._holder_of(picture), arguments.number("blur", blur, 0.001, 0.3)
        size, wrap = self._size_of(holder), arguments.number("light_wrap", light_wrap)
        edges = self._edges(holder, result, feather)
        if replace is None:
            backdrop = Backdrop(blurred=self._matte.blurred(holder, strength))
        elif _is_picture(replace):
            backdrop = self._draw_backdrop(holder_of(replace, self._backdrop_upload), size)
        else:
            backdrop = Backdrop(_color(replace, "replace"))
        glow = self._matte.glow(backdrop) if wrap else edges
        with self._stage(
            size, holder, edges, backdrop.blurred or edges, glow, blends=replace is not None
        ) as stage:
            settings = [stage.corners, stage.sources[0], backdrop.color, (replace is None, wrap, 0, 0)]
            self._painter.draw(stage.scope, "background", settings)

    def matte(self, picture: Picture, result: Segmentation | None, *, feather: float = 0) -> moderngl.Texture:
        """The mask as `background` refines it: one channel at the picture's size, for your own shaders.

        It draws nothing. The next call refills the texture.
        """
        holder = self._holder_of(picture)
        return self._matte.whole(holder, self._edges(holder, result, feather))

    def _edges(self, picture: Holder, result: Segmentation | None, feather: float) -> moderngl.Texture:
        mask = self._empty.fit((1, 1)) if result is None else _mask_of(result)
        return self._matte.fit(picture, mask, arguments.number("feather", feather))

    def _draw_backdrop(self, holder: Holder, size: Size) -> Backdrop:
        """Fills the place of a picture of that size, without stretching, and blends by its own alpha."""
        width, height = self._size_of(holder)
        stretch = (size[0] / size[1]) / (width / height)
        share = min(stretch, 1), min(1 / stretch, 1)
        with self._stage(size, holder, blends=True) as stage:
            self._painter.draw(stage.scope, "picture", [stage.corners, *stage.sources, (*share, 0, 0)])
        return Backdrop(picture=holder, share=share)

    def mask(
        self,
        result: Segmentation | None,
        picture: Picture | None = None,
        *,
        color: Color = (0.1, 0.8, 0.5, 0.5),
    ) -> None:
        """Tints the mask. Given the picture, the tint follows its edges."""
        if result is None:
            return
        self._tint(
            _mask_of(result),
            result.picture_size,
            _color(color),
            None if picture is None else self._holder_of(picture),
        )

    def _tint(self, mask: moderngl.Texture, size: Size, tint: Four, guide: Holder | None = None) -> None:
        self._enter()
        edges = mask if guide is None else self._matte.fit(guide, mask)
        with self._stage(size, guide or mask, edges, blends=True) as stage:
            settings = [stage.corners, stage.sources[0], tint, (guide is not None, 0, 0, 0)]
            self._painter.draw(stage.scope, "tint", settings)

    def classes(self, result: ClassMap | None, *, opacity: float = 0.5) -> None:
        """Tints each class in its own colour. Class 0 is left clear, unless it is named as a thing."""
        if result is None:
            return
        if not isinstance(result, ClassMap):
            raise _not_a_result("the result of a Segmenter", result)
        first = not result.labels or result.labels[0].strip("_").lower() in ("", "background")
        levels = 255 if result.classes.dtype == "f1" else 65535
        hues = _FIRST_HUE, _GOLDEN_TURN, _SATURATION, 0
        rest = levels, first, arguments.number("opacity", opacity), 0
        self._draw_map("classes", result.classes, result.picture_size, hues, rest)

    def depth(self, result: DepthMap | None, *, opacity: float = 1) -> None:
        """Shows depth as colours, from dark blue (far) to pale yellow (near)."""
        if result is None:
            return
        if not isinstance(result, DepthMap):
            raise _not_a_result("the result of a DepthEstimator", result)
        setting = arguments.number("opacity", opacity), 0, 0, 0
        self._draw_map("ramp", result.texture, result.picture_size, setting)

    def _draw_map(self, shader: str, texture: moderngl.Texture, size: Size, *settings: Four) -> None:
        with self._stage(size, texture, blends=True) as stage:
            self._painter.draw(stage.scope, shader, [stage.corners, *stage.sources, *settings])

    # Shapes. Their sizes are in pixels of the target, and their default colour goes by class or track.

    def boxes(self, result: Items | None, *, color: Color | None = None, width: float = 2) -> None:
        """Outlines the box of each item."""

        def outline(stage: _Stage, item: Detection) -> np.ndarray:
            x0, y0, x1, y1 = item.box
            corners = stage.place([(x0, y0), (x1, y0), (x1, y1), (x0, y1)])
            return shapes.strokes(corners, np.roll(corners, 1, 0), _color_of(item, color), _pixels(width))

        self._draw_items(result, outline)

    def points(self, result: Items | None, *, color: Color | None = None, radius: float = 2) -> None:
        """Puts a dot on each key point or landmark that is visible."""

        def dots(stage: _Stage, item: Detection) -> np.ndarray:
            points = stage.place(item.points)[topology.visible(item.points, item.visibility)]
            return shapes.strokes(points, points, _color_of(item, color), 2 * _pixels(radius, "radius"))

        self._draw_items(result, dots)

    def connections(self, result: Items | None, *, color: Color | None = None, width: float = 1.5) -> None:
        """Draws the contours of faces, and the bones of hands and bodies between points that are visible."""
        self._draw_edges(result, lambda item: topology.connections(item.points), color, width)

    def mesh(self, result: Items | None, *, color: Color = (1, 1, 1, 0.4), width: float = 0.8) -> None:
        """Draws a net of triangles over faces, and the bones of hands."""
        self._draw_edges(result, self._mesh_of, color, width)

    def axes(self, result: Items | None, *, width: float = 2) -> None:
        """Draws the x, y and z of each head's `matrix` from its nose, in red, green and blue."""

        def lines(stage: _Stage, item: Detection) -> np.ndarray:
            if not isinstance(item, Landmarks) or item.matrix is None:
                return np.empty((0, shapes.ROW), np.float32)
            x0, y0, x1, y1 = item.box
            length = max(x1 - x0, y1 - y0) / 2 / np.linalg.norm(item.matrix[:3, 0])
            nose = item.points[[NOSE_TIP] * 3]
            starts, ends = stage.place(nose), stage.place(nose + item.matrix[:2, :3].T * (length, -length))
            return np.concatenate(
                [shapes.strokes(starts[[n]], ends[[n]], tint, _pixels(width)) for n, tint in enumerate(_AXES)]
            )

        self._draw_items(result, lines)

    def labels(self, result: Items | None, *, color: Color | None = None, height: float = 18) -> None:
        """Writes each item's label, id and score: above its box, or for a classifier from the top left."""
        height, lines = _pixels(height, "height"), itertools.count()

        def caption(stage: _Stage, item: Detection | Category) -> np.ndarray:
            if isinstance(item, Category):
                corner = np.maximum(stage.origin, 0) + np.array([0, next(lines) * height])
            else:
                corner = stage.place(item.box[:2]) - (1, height)
            text, bounds = _caption_of(item), (0, 0, *stage.view.size)
            return shapes.caption(text, corner.tolist(), height, _color_of(item, color), bounds)

        self._draw_items(result, caption, (Detection, Category))

    def text(
        self,
        text: str,
        position: tuple[float, float] = (8, 8),
        *,
        color: Color = (0, 0, 0, 0.6),
        height: float = 18,
    ) -> None:
        """Writes lines of text on a plate of `color`, placed in pixels from the top left of the viewport."""
        if np.shape(position) != (2,):
            raise InputError(f"`position` must be (x, y) in pixels; got {position!r}.")
        x, y = (arguments.number("position", value, -1e6, 1e6) for value in position)
        plate, height, bounds = _color(color), _pixels(height, "height"), (-1e7, -1e7, 1e7, 1e7)
        lines = enumerate(str(text).expandtabs().splitlines())
        rows = [shapes.caption(line, (x, y + n * height), height, plate, bounds) for n, line in lines]
        with self._shape_stage((1, 1)) as stage:
            self._draw_rows(stage, rows)

    def draw(self, result: Result | None) -> None:
        """Draws any task's result in its usual way."""
        if isinstance(result, Items):
            for item in reversed(result):
                if isinstance(item, Detection) and item.mask is not None:
                    self._tint(item.mask, result.picture_size, (*_color_of(item, None)[:3], 0.45))
        if isinstance(result, ClassMap):
            self.classes(result)
        elif isinstance(result, DepthMap):
            self.depth(result)
        elif isinstance(result, Velocities):
            with self._stage(result.picture_size, result.texture, blends=True) as stage:
                self._painter.draw(stage.scope, "flow", [stage.corners, *stage.sources])
        elif isinstance(result, Segmentation):
            self.mask(result)
        elif isinstance(result, FilteredImage):
            self.picture(result)
        elif result is not None and not isinstance(result, Items):
            raise _not_a_result("a task's result", result)
        elif result and isinstance(result[0], Landmarks):
            # A mask has the item's own colour, which would hide the bones.
            self.connections(result, color=None if result[0].mask is None else (1, 1, 1))
            self.points(result, color=(1, 1, 1), radius=0.7 if len(result[0].points) >= FACE_POINTS else 2.5)
            self.axes(result)
            self.labels(result.where(lambda item: item.gesture or item.blendshapes))
        elif result:
            if isinstance(result[0], Detection):
                self.boxes(result)
                if len(result[0].points):
                    self.connections(result)
                self.points(result)
            self.labels(result)

    def release(self) -> None:
        """Frees the overlay's textures. Releasing twice is harmless."""
        self._is_released = True
        for owned in (
            self._matte,
            self._rows,
            self._font,
            self._empty,
            self._picture_upload,
            self._backdrop_upload,
        ):
            owned.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()

    def _enter(self) -> None:
        if self._is_released:
            raise InputError("This overlay was released. Make a new one, or release it after its last use.")
        self._device.enter()

    def _size_of(self, holder: Holder) -> Size:
        self._enter()
        return self._painter.inspect(holder).size

    def _holder_of(self, picture: Picture) -> Holder:
        self._enter()
        return holder_of(picture, self._picture_upload)

    @contextmanager
    def _stage(self, picture_size: Size, *sources: Holder, blends: bool = False) -> Iterator[_Stage]:
        self._enter()
        with StateScope(self._device) as scope:
            sampled = self._painter.sample(scope, sources)
            view = self._painter.target(
                scope, self.target, None if self.viewport is None else _viewport(self.viewport)
            )
            if any(self._device.service(Inspector).is_drawn_into(scope, surface) for surface in sampled):
                raise InputError(
                    "An overlay cannot read the picture that it draws into. Give it another `target`."
                )
            if blends:
                scope.blend_over()
            size = np.maximum(view.size, 1)  # a minimised window has no viewport
            scale = size / picture_size
            if (fit := _check_fit("fit", self.fit)) != "stretch":
                scale[:] = scale.min() if fit == "letterbox" else scale.max()
            extent = scale * picture_size
            x, y = extent / size * (1, view.up)
            yield _Stage(
                scope, [each.about for each in sampled], view, (size - extent) / 2, scale, (-x, -y, x, y)
            )

    def _shape_stage(self, picture_size: Size) -> AbstractContextManager[_Stage]:
        return self._stage(picture_size, self._table, self._letters, blends=True)

    def _draw_edges(
        self, result: Any, edges: Callable[[Detection], np.ndarray], color: Color | None, width: float
    ) -> None:
        def lines(stage: _Stage, item: Detection) -> np.ndarray:
            pairs, is_visible = edges(item), topology.visible(item.points, item.visibility)
            starts, ends = stage.place(item.points)[pairs[is_visible[pairs].all(axis=1)].T]
            return shapes.strokes(starts, ends, _color_of(item, color), _pixels(width))

        self._draw_items(result, lines)

    def _draw_items(
        self,
        result: Any,
        rows_of: Callable[[_Stage, Any], np.ndarray],
        kinds: tuple[type, ...] = (Detection,),
    ) -> None:
        if result is None:
            return
        if not isinstance(result, Items) or not all(isinstance(item, kinds) for item in result):
            raise _not_a_result("the result of a detector or a landmark task", result)
        if result:
            with self._shape_stage(result.picture_size) as stage:
                self._draw_rows(stage, [rows_of(stage, item) for item in result])

    def _draw_rows(self, stage: _Stage, parts: list[np.ndarray]) -> None:
        rows = np.concatenate([np.empty((0, shapes.ROW), np.float32), *parts]).reshape(-1, shapes.ROW // 4, 4)
        for start in range(0, len(rows), _BATCH):
            batch = rows[start : start + _BATCH]
            pixels.upload(self._device, self._table, batch)
            self._painter.draw(stage.scope, "shapes", [(*stage.view.size, stage.view.up, 0)], len(batch))

    def _mesh_of(self, item: Detection) -> np.ndarray:
        """A face without a mesh keeps the triangles of its first drawing, so that they do not flicker."""
        if not isinstance(item, Landmarks) or len(item.points) < FACE_POINTS:
            return topology.connections(item.points)
        if item.mesh is not None:
            return item.mesh.edges
        if item.id not in self._meshes:
            if len(self._meshes) == _REMEMBERED_MESHES:
                del self._meshes[next(iter(self._meshes))]
            self._meshes[item.id] = topology.triangulation(item.points)
        return self._meshes[item.id]


def _caption_of(item: Detection | Category) -> str:
    if not isinstance(item, Landmarks):
        number = "" if (tracked := _track_of(item)) is None else f" #{tracked}"
        return f"{item.label}{number} {item.score:.0%}"
    name = f"{item.handedness} hand" if item.handedness else item.label
    if item.gesture:
        return f"{name}: {item.gesture} {item.gesture_score or 0:.0%}"
    if item.blendshapes:
        shape, score = max(item.blendshapes.items(), key=lambda pair: pair[1])
        return f"{name}: {shape} {score:.0%}"
    return f"{name} {item.score:.0%}"


def _is_picture(value: Any) -> bool:
    """And not a colour, which may be an array too."""
    return isinstance(value, Camera | Holder) or (is_in_memory(value) and getattr(value, "ndim", 2) > 1)


def _mask_of(result: Any) -> moderngl.Texture:
    if not isinstance(result, Segmentation):
        raise _not_a_result("the result of a PersonSegmenter or a Segmenter", result)
    return result.mask


def _not_a_result(wanted: str, given: Any) -> InputError:
    return InputError(f"Expected {wanted}, such as `task.result`; got {type(given).__name__}.")


def _viewport(given: Any) -> Viewport:
    if np.shape(given) != (4,):
        raise InputError(f"`viewport` must be (x, y, width, height) in pixels; got {given!r}.")
    x, y = (arguments.whole("viewport", value, -(1 << 15), 1 << 15) for value in given[:2])
    return x, y, *arguments.size("viewport's size", given[2:])


def _pixels(value: Any, name: str = "width") -> float:
    return arguments.number(name, value, 0, 4096)


def _color(value: Any, name: str = "color") -> Four:
    if not isinstance(value, tuple | list | np.ndarray) or np.shape(value) not in ((3,), (4,)):
        raise InputError(f"`{name}` takes a colour as (r, g, b) or (r, g, b, a) from 0 to 1; got {value!r}.")
    return (*(arguments.number(name, part) for part in value), 1.0)[:4]


def _color_of(item: Detection | Category, given: Color | None) -> Four:
    if given is not None:
        return _color(given)
    number = item.class_id if (tracked := _track_of(item)) is None else tracked
    return (*colorsys.hsv_to_rgb((_FIRST_HUE + number * _GOLDEN_TURN) % 1, _SATURATION, 1), 1.0)


def _track_of(item: Detection | Category) -> int | None:
    """The id of a tracked object. Landmarks always have one, and are drawn alike whatever it is."""
    return None if isinstance(item, Category | Landmarks) else item.id
