"""The effects of `tensel webcam`: the task behind each, and how its result is drawn."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import moderngl

from tensel import vision
from tensel._media.camera import Camera

GREEN_SCREEN = (0.0, 0.7, 0.25)
_HAIR_DYE = (0.6, 0.1, 0.9, 0.45)
_OTHER_HAND = {"left": "right", "right": "left"}
_STEADY = {"smoothing": 0.5, "reproject": True}


@dataclass
class Scene:
    """What an effect draws with. `picture` is the camera, or what a style has made of it."""

    overlay: vision.Overlay
    picture: Any
    backdrop: Camera | tuple[float, ...]
    is_mirrored: bool


def _usual(scene: Scene, result: Any) -> None:
    scene.overlay.draw(result)


def _style(scene: Scene, result: Any) -> None:
    scene.picture = scene.picture if result is None else result.texture
    scene.overlay.picture(result)


def _blur_room(scene: Scene, result: Any) -> None:
    scene.overlay.background(scene.picture, result)


def _replace_room(scene: Scene, result: Any) -> None:
    wrap = 0.3 if isinstance(scene.backdrop, Camera) else 0  # green light on the edge would spoil a key
    scene.overlay.background(scene.picture, result, replace=scene.backdrop, light_wrap=wrap)


def _hair(scene: Scene, result: Any) -> None:
    scene.overlay.mask(result, scene.picture, color=_HAIR_DYE)


def _depth(scene: Scene, result: Any) -> None:
    scene.overlay.depth(result, opacity=0.85)


def _mesh(scene: Scene, result: Any) -> None:
    scene.overlay.mesh(result)
    scene.overlay.connections(result)


def _hands(scene: Scene, result: Any) -> None:
    if result and scene.is_mirrored:  # the network has taken each hand for the other
        result = result.where(bool)  # a copy
        result[:] = [replace(hand, handedness=_OTHER_HAND.get(hand.handedness)) for hand in result]
    scene.overlay.draw(result)


@dataclass(frozen=True)
class Effect:
    """`download` is its model's name for `tensel models get`. `covers` says that it draws the picture too."""

    summary: str
    task: str
    download: str = ""
    draw: Callable[[Scene, Any], None] = _usual
    options: Mapping[str, Any] = field(default_factory=lambda: _STEADY)
    covers: bool = False

    def make(self, ctx: moderngl.Context, model: Path | None) -> vision.Task:
        task = getattr(vision, self.task)
        return task(ctx) if task is vision.OpticalFlow else task(ctx, model, **self.options)


# In the order of their drawing.
EFFECTS = {
    "style": Effect("Repaints the picture", "ImageFilter", "", _style, {"reproject": True}),
    "blur": Effect("Blurs the room", "PersonSegmenter", "person", _blur_room, covers=True),
    "replace": Effect(
        "Puts green, or --background, behind you", "PersonSegmenter", "person", _replace_room, covers=True
    ),
    "depth": Effect("Shows depth as colours", "DepthEstimator", "", _depth),
    "flow": Effect("Shows motion as colours", "OpticalFlow"),
    "hair": Effect("Dyes hair", "Segmenter", "hair", _hair, _STEADY | {"family": "hair"}),
    "objects": Effect(
        "Boxes, names and follows things", "ObjectDetector", "objects", _usual, _STEADY | {"track": True}
    ),
    "pose": Effect("Draws the skeleton", "PoseLandmarks", "pose"),
    "face": Effect("Boxes faces", "FaceDetector", "face"),
    "face-landmarks": Effect("Draws a mesh on the face", "FaceLandmarks", "face-landmarks", _mesh),
    "hands": Effect("Draws hands, and names their gestures", "HandLandmarks", "hands", _hands),
    "classify": Effect("Names what the picture shows", "Classifier", "", _usual, {}),
}
