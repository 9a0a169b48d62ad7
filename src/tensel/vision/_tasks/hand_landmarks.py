"""The task that tracks the points of hands."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial

import moderngl

from tensel._textures import TextureTransform
from tensel.vision._core.results import (
    Items,
    Landmarks,
)
from tensel.vision._core.task import Backend, Job
from tensel.vision._core.topology import HAND_POINTS
from tensel.vision._finding import FamilyArgument, ModelArgument, Role
from tensel.vision._motion.task import MovingTask
from tensel.vision._stages import crops
from tensel.vision._stages.gestures import EMBEDDER_FILE, Gestures
from tensel.vision._stages.handedness import Handedness
from tensel.vision._stages.smoothing import Smoother
from tensel.vision._stages.stage import adopt
from tensel.vision._stages.tracker import Subject, Tracker

_HAND_MODEL = Role("hand landmark model", (224, 224), "hands")
_DETECTOR = Role("palm detector", (192, 192), "hands", argument="detector", family_argument="detector_family")
_HAND = Subject("hand", (HAND_POINTS,), crops.around_detected_palm, crops.around_hand)
# MediaPipe's tasks turn a detected palm to 90 radians, not degrees. Their results depend on that first crop.
_LEAN = math.remainder(90 - math.pi / 2, math.tau)
_BUNDLED_HAND = replace(_HAND, crop_of_hit=partial(crops.around_detected_palm, lean=_LEAN))


class HandLandmarks(MovingTask[Items[Landmarks]]):
    """Tracks hands with 21 points each. docs/vision.md explains the options."""

    def __init__(
        self,
        ctx: moderngl.Context,
        model: ModelArgument = None,
        *,
        family: FamilyArgument = None,
        detector: ModelArgument = None,
        detector_family: FamilyArgument = None,
        min_score: float = 0.5,
        max_results: int = 2,
        smoothing: float = 0,
        transform: TextureTransform | None = None,
        reproject: bool = False,
        keep_frame: bool = False,
        backend: Backend = "gpu",
    ) -> None:
        super().__init__(ctx, Items, reproject, keep_frame)
        self._smoother: Smoother[Landmarks] = Smoother(smoothing, self._carried)
        found = _HAND_MODEL.find(model, family, prefers_bundle=True)
        adopt(self, found, transform)
        palms = _DETECTOR.find(detector, detector_family, beside=found)
        subject = _BUNDLED_HAND if found.bundle else _HAND
        self._tracker = Tracker(self, subject, found, palms, min_score, max_results, backend)
        self._handedness = Handedness(self._tracker.renumber)
        self._gestures = None
        if found.bundle and (name := found.bundle.find(EMBEDDER_FILE)):
            self._gestures = Gestures(self, found.bundle, name, self._tracker.capacity, smoothing, backend)

    def _run(self) -> Job[Items[Landmarks]]:
        look = yield from self._tracker.follow()
        items = [sighting.item for sighting in look.sightings]
        rightness = [sighting.reading.handedness for sighting in look.sightings]
        items = self._handedness.added_to(items, rightness)
        if self._gestures is not None:
            items = yield from self._gestures.added_to(items, rightness, look.stamp.picture_size, look.flips)
        return Items(look.stamp, (yield from self._smoother.steady(items)))

    def _warm_up(self) -> Job[None]:
        yield from self._run()
        yield from self._tracker.warm_up()
        if self._gestures is not None:
            yield from self._gestures.warm_up()

    def _forget(self) -> None:
        self._tracker.forget()
        self._smoother.forget()
        self._handedness.forget()
        if self._gestures is not None:
            self._gestures.forget()
