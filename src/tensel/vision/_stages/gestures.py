"""MediaPipe's networks from a hand's points to its gesture: an embedder, and one or two classifiers."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

import tensel.functional as F
from tensel._base.errors import ModelError
from tensel._formats.metadata import stated
from tensel._model import Model, header_of
from tensel.functional import FunctionalTensor
from tensel.vision._core.results import Landmarks, Size
from tensel.vision._core.task import Backend, Job, Task
from tensel.vision._core.topology import HAND_POINTS
from tensel.vision._finding import Bundle
from tensel.vision._models.labels import label_of
from tensel.vision._stages.crops import Flips
from tensel.vision._stages.scores import ScoreStage, checked_model

EMBEDDER_FILE = "gesture_embedder.tflite"

_CLASSIFIER_FILES = ("custom_gesture_classifier.tflite", "canned_gesture_classifier.tflite")  # by priority
_ADVICE = "Export it again with Model Maker, or use the bundle of `tensel models get hands`."
_VALUES = 3 * HAND_POINTS
_DEPTH_GAIN = 2.5  # from `depth` to MediaPipe's z, in pixels


class _Classifier(NamedTuple):
    model: Model
    labels: list[str]
    min_score: float

    def choice(self, scores: np.ndarray) -> tuple[str | None, float]:
        """The best gesture, or None with the score of the class for no gesture."""
        is_none = np.array([label.lower() == "none" for label in self.labels])
        best = int(scores.argmax())
        if is_none[best] or scores[best] < self.min_score:
            return None, float(scores[is_none].sum())
        return self.labels[best], float(scores[best])


class Gestures(ScoreStage):
    def __init__(
        self, task: Task, bundle: Bundle, name: str, capacity: int, smoothing: float, backend: Backend
    ) -> None:
        self._embedder, width = checked_model(bundle, name, [_VALUES, 1, _VALUES], _ADVICE)
        names = filter(None, map(bundle.find, _CLASSIFIER_FILES))
        self._classifiers = [_classifier(bundle, each, width) for each in names]
        if not self._classifiers:
            raise ModelError(f"The bundle has {name}, but no {' or '.join(_CLASSIFIER_FILES)}. {_ADVICE}")
        self._ends = np.cumsum([len(classifier.labels) for classifier in self._classifiers])[:-1]
        super().__init__(task, (2 * _VALUES + 1,), self._scores, capacity, smoothing, backend)

    def added_to(
        self, hands: list[Landmarks], rightness: list[float | None], picture: Size, flips: Flips
    ) -> Job[list[Landmarks]]:
        pairs = zip(hands, rightness, strict=True)
        found = yield from self.read({hand.id: _packed(hand, right, picture, flips) for hand, right in pairs})
        return [self._named(hand, found[hand.id]) if hand.id in found else hand for hand in hands]

    def _scores(self, packed: FunctionalTensor) -> FunctionalTensor:
        points, world = _normalised(packed[:_VALUES]), _normalised(packed[_VALUES:-1])
        embedding, *_ = F.forward(self._embedder, points, packed[None, -1:], world)
        return F.concat([F.ravel(F.forward(each.model, embedding)[0]) for each in self._classifiers])

    def _named(self, hand: Landmarks, scores: np.ndarray) -> Landmarks:
        choices = list(map(_Classifier.choice, self._classifiers, np.split(scores, self._ends)))
        # With no gesture, MediaPipe reports the built-in classifier's score.
        gesture, score = next((choice for choice in choices if choice[0]), choices[-1])
        return replace(hand, gesture=gesture, gesture_score=score)


def _classifier(bundle: Bundle, name: str, width: int) -> _Classifier:
    model, count = checked_model(bundle, name, [width], _ADVICE)
    facts = stated(header_of(model))
    if len(facts.labels) != count:
        raise ModelError(
            f"The bundle's {name} has {count} classes, and its metadata names {len(facts.labels)}. {_ADVICE}"
        )
    return _Classifier(model, [label_of(facts.labels, n) for n in range(count)], facts.min_score or 0)


def _packed(hand: Landmarks, rightness: float | None, picture: Size, flips: Flips) -> np.ndarray:
    if hand.world is None or rightness is None:
        raise ModelError(f"Gestures need a hand model that gives handedness and points in metres. {_ADVICE}")
    # MediaPipe measures x and y by the picture's longer side, but z by its width.
    points = np.column_stack(
        [flips.points(hand.points) / max(picture), hand.depth * _DEPTH_GAIN / picture[0]]
    )
    return np.concatenate([points.ravel(), flips.world(hand.world).ravel(), [rightness]])


def _normalised(values: FunctionalTensor) -> FunctionalTensor:
    """From the wrist, with the longer side of the hand's box as 1."""
    points = F.reshape(values, (1, HAND_POINTS, 3))
    sides = F.reduce_max(points[..., :2], 1) - F.reduce_min(points[..., :2], 1)
    return (points - points[:, :1]) / (F.reduce_max(sides) + 1e-5)
