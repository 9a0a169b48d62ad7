"""The task that tracks the points of faces."""

from __future__ import annotations

from dataclasses import replace

import moderngl
import numpy as np

from tensel._base.errors import InputError, ModelError
from tensel._textures import TextureTransform
from tensel.vision._core.face_mesh import GEOMETRY_FILE, FaceMesh, read_face_mesh
from tensel.vision._core.results import (
    Items,
    Landmarks,
)
from tensel.vision._core.task import Backend, Job
from tensel.vision._core.topology import FACE_AND_IRIS_POINTS, FACE_POINTS
from tensel.vision._finding import FamilyArgument, Found, ModelArgument, Role
from tensel.vision._motion.task import MovingTask
from tensel.vision._stages import crops
from tensel.vision._stages.blendshapes import ADVICE, BLENDSHAPES_FILE, Blendshapes
from tensel.vision._stages.head_pose import HeadPose
from tensel.vision._stages.points import PointStage
from tensel.vision._stages.smoothing import Smoother
from tensel.vision._stages.stage import adopt
from tensel.vision._stages.tracker import Look, Subject, Tracker, companion_transform
from tensel.vision._tasks.face_detector import FACE_DETECTOR

_FACE_MESH = Role("face landmark model", (192, 192), "face-landmarks")
_DETECTOR = replace(FACE_DETECTOR, argument="detector", family_argument="detector_family")
_IRIS = Role(
    "iris model",
    (64, 64),
    advice="iris_landmark.tflite from Google's Python package mediapipe 0.10.14, or use the bundle of "
    "`tensel models get face-landmarks`, which has irises",
    argument="iris",
)
_FACE = Subject("face", (FACE_POINTS, FACE_AND_IRIS_POINTS), crops.around_detected_face, crops.around_face)
# MediaPipe's landmarker blends fewer boxes than its detector does, and a face's points depend on that crop.
_BUNDLED_OVERLAP = 0.5


class FaceLandmarks(MovingTask[Items[Landmarks]]):
    """Tracks faces with 468 points each, or 478 with irises. docs/vision.md explains the options."""

    mesh: FaceMesh | None

    def __init__(
        self,
        ctx: moderngl.Context,
        model: ModelArgument = None,
        *,
        family: FamilyArgument = None,
        detector: ModelArgument = None,
        detector_family: FamilyArgument = None,
        iris: ModelArgument | bool = False,
        blendshapes: bool = False,
        min_score: float = 0.5,
        max_results: int = 1,
        smoothing: float = 0,
        transform: TextureTransform | None = None,
        reproject: bool = False,
        keep_frame: bool = False,
        backend: Backend = "gpu",
    ) -> None:
        super().__init__(ctx, Items, reproject, keep_frame)
        self._smoother: Smoother[Landmarks] = Smoother(smoothing, self._carried)
        found = _FACE_MESH.find(model, family, prefers_bundle=blendshapes)
        adopt(self, found, transform)
        self.mesh = _mesh_of(found)
        self._blendshapes: Blendshapes | None = None
        self._pose: HeadPose | None = None
        faces = _DETECTOR.find(detector, detector_family, beside=found)
        if faces.bundle and detector_family is None:
            faces = replace(faces, family=replace(faces.family, max_overlap=_BUNDLED_OVERLAP))
        self._tracker = tracker = Tracker(self, _FACE, found, faces, min_score, max_results, backend)
        self._iris = None
        has_irises = iris is True and tracker.points.point_count == FACE_AND_IRIS_POINTS
        if iris is not None and iris is not False and not has_irises:
            eyes = _IRIS.find(None if iris is True else iris, beside=found)
            self._iris = PointStage(
                self, eyes, companion_transform(self, eyes), 2 * tracker.capacity, backend
            )
            tracker.keeps_frame = True
        if blendshapes:
            self._add_blendshapes(found, smoothing, backend)

    def _add_blendshapes(self, found: Found, smoothing: float, backend: Backend) -> None:
        name = found.bundle and found.bundle.find(BLENDSHAPES_FILE)
        if not (found.bundle and name and self.mesh):
            raise ModelError(
                f"`blendshapes` needs a .task bundle with {BLENDSHAPES_FILE} and {GEOMETRY_FILE}, and "
                f"{found.path or 'this model'} is none. {ADVICE}"
            )
        if self._iris is None and self._tracker.points.point_count != FACE_AND_IRIS_POINTS:
            raise ModelError(f"`blendshapes` needs irises, and this bundle's model has none. {ADVICE}")
        if self.transform.mirror or self.transform.origin != "top-left":
            raise InputError(
                "With `blendshapes`, the transform must not flip the face, which would turn the head inside "
                "out. Flip the picture instead, with `Camera(mirror=True)` or `tensel.wrap(top_first=True)`."
            )
        self._blendshapes = Blendshapes(self, found.bundle, name, self._tracker.capacity, smoothing, backend)
        self._pose = HeadPose(self.mesh)

    def _run(self) -> Job[Items[Landmarks]]:
        look = yield from self._tracker.follow()
        items = [replace(sighting.item, mesh=self.mesh) for sighting in look.sightings]
        if self._iris is not None and items:
            items = yield from _with_irises(self._iris, look, items)
        if self._blendshapes is not None:
            items = yield from self._blendshapes.added_to(items)
        items = yield from self._smoother.steady(items)
        if self._pose is not None:
            # From the smoothed points, so that it is as steady as they are, and still a rigid move.
            items = yield from _with_matrices(self._pose, look, items)
        return Items(look.stamp, items)

    def _warm_up(self) -> Job[None]:
        yield from self._run()
        for stage in filter(None, (self._tracker.points, self._iris)):
            yield from stage.warm_up(*self._take())
        if self._blendshapes is not None:
            yield from self._blendshapes.warm_up()

    def _forget(self) -> None:
        self._tracker.forget()
        self._smoother.forget()
        if self._blendshapes is not None:
            self._blendshapes.forget()


def _mesh_of(found: Found) -> FaceMesh | None:
    name = found.bundle and found.bundle.find(GEOMETRY_FILE)
    return read_face_mesh(found.bundle.files[name]) if found.bundle and name else None


def _with_matrices(pose: HeadPose, look: Look, items: list[Landmarks]) -> Job[list[Landmarks]]:
    posed = []
    for item in items:
        yield "pose"
        posed.append(replace(item, matrix=pose.matrix(item.points, item.depth, look.stamp.picture_size)))
    return posed


def _with_irises(iris: PointStage, look: Look, items: list[Landmarks]) -> Job[list[Landmarks]]:
    yield "crop eyes"
    corners = [list(pair) for pair in crops.EYE_CORNERS]
    seen = (look.flips.points(item.points[pair]) for item in items for pair in corners)
    around = [look.flips.crop(crops.around_eye(*eye)) for eye in seen]
    # The model knows one eye, and sees the other in a mirror.
    transforms = [iris.transform, iris.transform.with_mirror(not iris.transform.mirror)] * len(items)
    eyes = yield from iris.read(look.holder, look.stamp.picture_size, around, transforms)
    return [
        replace(
            item,
            points=np.concatenate([item.points[:FACE_POINTS], first.points, second.points]),
            depth=np.concatenate([item.depth[:FACE_POINTS], item.depth[corners].mean(axis=1).repeat(5)]),
        )
        for item, first, second in zip(items, eyes[::2], eyes[1::2], strict=True)
    ]
