"""An overlay's sprites and textures on faces."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tensel._base.errors import InputError
from tensel._textures.transform import one_of
from tensel.vision._core import arguments
from tensel.vision._core.pictures import Picture
from tensel.vision._core.results import Detection, Items, Landmarks
from tensel.vision._core.topology import FACE_POINTS, NOSE_TIP
from tensel.vision._drawing import options
from tensel.vision._drawing.sketch import Sketch, rectangle


class _Anchor(NamedTuple):
    landmarks: list[int]  # it is their mean
    drop: float  # below the eyes, in face widths, for a face that has no landmarks


_ANCHORS = {
    "forehead": _Anchor([10], -0.36),
    "eyes": _Anchor([33, 133, 362, 263], 0),
    "nose": _Anchor([NOSE_TIP], 0.26),
    "mouth": _Anchor([13, 14], 0.46),
    "chin": _Anchor([152], 0.78),
}
_CHEEKS, _BROW_AND_CHIN = [234, 454], [10, 152]
_EYES_IN_BOX = 0.3  # from its top
_check_anchor = one_of(*_ANCHORS)


class Stickers(Sketch):
    def pin(
        self,
        result: Items | None,
        picture: Picture,
        *,
        at: str | int = "eyes",
        width: float = 1,
        offset: Sequence[float] = (0, 0),
        opacity: float = 1,
    ) -> None:
        """Draws a picture on each face, so that it moves, grows and turns with the head.

        Its centre is `at` "forehead", "eyes", "nose", "mouth", "chin" or the number of a point, and then
        `offset` to the right and down. That and `width` are in widths of the face.
        """
        at = _check_anchor("at", at) if isinstance(at, str) else arguments.whole("at", at, 0)
        shift, width = options.point(offset, "offset"), arguments.number("width", width, 0, 100)
        faces = sorted(options.items_of(result), key=lambda face: face.box[2] - face.box[0])  # nearest last
        if not faces:
            return
        holder, triangles = self._holder_of(picture), []
        across, down = self._size_of(holder)
        with self._space(result, holder) as stage:
            for face in faces:
                axes = _axes(face)
                sides = axes * [[width], [width * down / across]]
                triangles.append(rectangle(stage, _anchor(face, at, axes) + shift @ axes, sides))
            self._paste(stage, triangles, opacity)

    def face_texture(self, result: Items | None, picture: Picture, *, opacity: float = 1) -> None:
        """Wraps each face in a picture that is laid out as the `texture_coordinates` of its mesh are."""
        if faces := options.items_of(result):
            with self._space(result, self._holder_of(picture)) as stage:
                triangles = [_skin(face) for face in faces]
                for corners in triangles:
                    corners[..., :2] = stage.place(corners[..., :2])
                self._paste(stage, triangles, opacity)


def _has_landmarks(face: Detection) -> bool:
    return len(face.points) >= FACE_POINTS


def _axes(face: Detection) -> np.ndarray:
    """One face width to the right and one down, as they show in the picture."""
    if isinstance(face, Landmarks) and _has_landmarks(face):
        points = face.points if face.depth is None else np.column_stack([face.points, face.depth])
        (right,), (down,) = (np.diff(points[pair], axis=0) for pair in (_CHEEKS, _BROW_AND_CHIN))
        down = down * np.linalg.norm(right) / max(np.linalg.norm(down), 1e-9)
        is_mirrored = right[0] * down[1] < right[1] * down[0]
        return np.array([-right[:2] if is_mirrored else right[:2], down[:2]])
    if isinstance(face, Landmarks):
        raise InputError(
            "`pin` takes the result of a FaceDetector or FaceLandmarks. For others, use `sprite`."
        )
    x, y = face.points[1] - face.points[0] if len(face.points) > 1 else (1, 0)
    return np.array([(x, y), (-y, x)]) * (face.box[2] - face.box[0]) / max(np.hypot(x, y), 1e-9)


def _anchor(face: Detection, at: str | int, axes: np.ndarray) -> np.ndarray:
    if not isinstance(at, str):
        if at >= len(face.points):
            raise InputError(f"`at` is {at}, and this face has {len(face.points)} points, numbered from 0.")
        return face.points[at]
    if _has_landmarks(face):
        return face.points[_ANCHORS[at].landmarks].mean(axis=0)
    x0, y0, x1, y1 = face.box
    eyes = (
        face.points[:2].mean(axis=0)
        if len(face.points) > 1
        else ((x0 + x1) / 2, y0 + _EYES_IN_BOX * (y1 - y0))
    )
    return eyes + _ANCHORS[at].drop * axes[1]


def _skin(face: Detection) -> np.ndarray:
    """The triangles that face the camera, farthest first."""
    if not isinstance(face, Landmarks) or face.mesh is None:
        raise InputError(
            "`face_texture` needs faces with a `mesh`. Use FaceLandmarks with the bundle of "
            "`tensel models get face-landmarks`."
        )
    triangles = face.mesh.triangles[np.argsort(-face.depth[face.mesh.triangles].sum(axis=1))]
    corners = np.hstack([face.points[:FACE_POINTS], face.mesh.texture_coordinates])[triangles]
    areas = np.linalg.det(corners[:, 1:, :2] - corners[:, :1, :2])
    return corners[areas * areas.sum() > 0]  # a mirrored face winds the other way
