"""The families of detectors: how each is recognised, fed and decoded."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import tensel.functional as F
from tensel._textures import TextureTransform
from tensel.functional import FunctionalTensor
from tensel.vision._results import Size
from tensel.vision._structure import BGR_BYTES, SIGNED, Family, PictureModel

Outputs = list[FunctionalTensor]
Levels = Sequence[tuple[int, int]]  # the stride of each grid, and its anchors in each cell

_THREE_STRIDES = ((8, 1), (16, 1), (32, 1))
_FOUR_STRIDES = (*_THREE_STRIDES, (64, 1))
_BLAZE_LEVELS = (((8, 2), (16, 6)), ((4, 1),), ((16, 2), (32, 6)), ((8, 2), (16, 2), (32, 6)))
_FACE_COLUMNS, _PALM_COLUMNS = 16, 18


class Candidates(NamedTuple):
    """A row for each box, in pixels of the model's input."""

    centres: FunctionalTensor
    sizes: FunctionalTensor
    scores: FunctionalTensor
    classes: FunctionalTensor | None = None
    points: FunctionalTensor | None = None


@dataclass(frozen=True)
class BoxFamily(Family):
    decode: Callable[[PictureModel, Outputs], Candidates]
    min_score: float
    max_overlap: float
    class_count: Callable[[PictureModel], int] = lambda model: 0
    pads_after: bool = False  # the picture lies in the top left corner of its letterbox


def _cells(size: Size, levels: Levels) -> tuple[np.ndarray, np.ndarray]:
    """The top left corner of each anchor's cell in pixels, and its stride."""
    rows = []
    for stride, anchors in levels:
        x, y = np.meshgrid(*(np.arange(0, side, stride) for side in size))
        cells = np.stack([x.ravel(), y.ravel(), np.full(x.size, stride)], 1)
        rows.append(np.repeat(cells, anchors, 0))
    table = np.concatenate(rows).astype(np.float32)
    return table[:, :2], table[:, 2:]


def _levels_with(count: int, size: Size, choices: Sequence[Levels]) -> Levels | None:
    return next((levels for levels in choices if len(_cells(size, levels)[0]) == count), None)


def _tables(model: PictureModel, columns: int) -> list[int]:
    """The outputs of shape (1, rows, columns), the longest first and otherwise in their own order."""
    found = [i for i, shape in enumerate(model.shapes) if len(shape) == 3 and shape[2] == columns]
    return sorted(found, key=lambda i: -model.shapes[i][1])


def _rows(model: PictureModel, columns: int) -> list[int]:
    return [model.shapes[i][1] for i in _tables(model, columns)]


def _joined(outputs: Outputs, indices: Sequence[int]) -> FunctionalTensor:
    return F.concat([outputs[i] for i in indices], 1)[0]


def _in_pixels(model: PictureModel, fractions: FunctionalTensor) -> FunctionalTensor:
    return fractions * np.array(model.size, np.float32)


def _best_class(scores: FunctionalTensor, dim: int) -> tuple[FunctionalTensor, FunctionalTensor]:
    return F.reduce_max(scores, dim), F.type(F.argmax(scores, dim), "float32")


def _is_yunet(model: PictureModel) -> bool:
    grids = [len(_cells(model.size, [level])[0]) for level in _THREE_STRIDES]
    tables = _rows(model, 4), _rows(model, 10), _rows(model, 1)[::2], _rows(model, 1)[1::2]
    return len(model.shapes) == 12 and all(rows == grids for rows in tables)


def _yunet(model: PictureModel, outputs: Outputs) -> Candidates:
    corners, strides = _cells(model.size, _THREE_STRIDES)
    boxes, points = (_joined(outputs, _tables(model, columns)) for columns in (4, 10))
    is_face, is_object = (_joined(outputs, _tables(model, 1)[first::2]) for first in (0, 1))
    return Candidates(
        boxes[:, :2] * strides + corners,
        F.exp(boxes[:, 2:]) * strides,
        F.sqrt(is_face * is_object)[:, 0],
        points=points * strides + np.tile(corners, 5),
    )


def _is_ultraface(model: PictureModel) -> bool:
    return len(model.shapes) == 2 and _rows(model, 2) == _rows(model, 4) != []


def _ultraface(model: PictureModel, outputs: Outputs) -> Candidates:
    boxes, scores = (_joined(outputs, _tables(model, columns)) for columns in (4, 2))
    low, high = boxes[:, :2], boxes[:, 2:]
    return Candidates(_in_pixels(model, (low + high) / 2), _in_pixels(model, high - low), scores[:, 1])


def _blaze_levels(model: PictureModel, columns: int) -> Levels | None:
    rows = _rows(model, columns)
    if rows != _rows(model, 1) or 2 * len(rows) != len(model.shapes):
        return None
    return _levels_with(sum(rows), model.size, _BLAZE_LEVELS)


def _blaze(model: PictureModel, outputs: Outputs, columns: int) -> Candidates:
    corners, strides = _cells(model.size, _blaze_levels(model, columns) or ())
    anchors = corners + strides / 2
    rows, logits = (_joined(outputs, _tables(model, count)) for count in (columns, 1))
    return Candidates(
        rows[:, :2] + anchors,
        rows[:, 2:4],
        F.sigmoid(F.clamp(logits[:, 0], -80.0, 80.0)),
        points=rows[:, 4:] + np.tile(anchors, (columns - 4) // 2),
    )


def _yolox_levels(model: PictureModel) -> Levels | None:
    shape = model.shapes[0]
    if len(model.shapes) != 1 or len(shape) != 3 or shape[2] < 6:
        return None
    return _levels_with(shape[1], model.size, (_THREE_STRIDES, _FOUR_STRIDES))


def _yolox(model: PictureModel, outputs: Outputs) -> Candidates:
    corners, strides = _cells(model.size, _yolox_levels(model) or ())
    rows = outputs[0][0]
    best, classes = _best_class(rows[:, 5:], 1)
    centres, sizes = rows[:, :2] * strides + corners, F.exp(rows[:, 2:4]) * strides
    return Candidates(centres, sizes, rows[:, 4] * best, classes)


def _is_fastestdet(model: PictureModel) -> bool:
    shape, grid = model.shapes[0], tuple(math.ceil(side / 16) for side in reversed(model.size))
    return len(model.shapes) == 1 and len(shape) == 4 and shape[1] > 5 and shape[2:] == grid


def _fastestdet(model: PictureModel, outputs: Outputs) -> Candidates:
    _, channels, height, width = model.shapes[0]
    planes = F.reshape(outputs[0], (channels, height * width))
    boxes = F.transpose(planes[1:5], 0, 1)
    best, classes = _best_class(planes[5:], 0)
    cells, _ = _cells((width, height), [(1, 1)])
    centres = (F.tanh(boxes[:, :2]) + cells) / np.array([width, height], np.float32)
    scores = F.pow(planes[0], 0.6) * F.pow(best, 0.4)
    return Candidates(_in_pixels(model, centres), _in_pixels(model, F.sigmoid(boxes[:, 2:])), scores, classes)


def _is_ssd(model: PictureModel) -> bool:
    rows = _rows(model, 4)
    return len(rows) == 1 and sorted(model.shapes) == sorted([(1,), (1, *rows), (1, *rows), (1, *rows, 4)])


def _ssd(model: PictureModel, outputs: Outputs) -> Candidates:
    (table,) = _tables(model, 4)
    lists = [outputs[i][0] for i, shape in enumerate(model.shapes) if len(shape) == 2]
    # TensorFlow 1 exports boxes, classes, scores and count; TensorFlow 2 scores, boxes, count and classes.
    classes, scores = lists if table == 0 else reversed(lists)
    boxes = F.index_select(outputs[table][0], 1, [1, 0, 3, 2])
    low, high = boxes[:, :2], boxes[:, 2:]
    is_used = F.less(np.arange(model.shapes[table][1], dtype=np.float32), outputs[model.shapes.index((1,))])
    centres, sizes = _in_pixels(model, (low + high) / 2), _in_pixels(model, high - low)
    return Candidates(centres, sizes, F.where(is_used, scores, 0.0), classes)


FACES = (
    BoxFamily(
        "BlazeFace",
        "16 values and a score for each anchor",
        lambda model: _blaze_levels(model, _FACE_COLUMNS),
        lambda model: SIGNED.with_fit("letterbox"),
        lambda model, outputs: _blaze(model, outputs, _FACE_COLUMNS),
        min_score=0.5,
        max_overlap=0.3,
    ),
    BoxFamily(
        "YuNet",
        "12 outputs: two scores, boxes and key points at strides 8, 16 and 32",
        _is_yunet,
        lambda model: BGR_BYTES.with_fit("letterbox"),
        _yunet,
        min_score=0.6,
        max_overlap=0.3,
    ),
    BoxFamily(
        "UltraFace",
        "scores (1, n, 2) and decoded boxes (1, n, 4)",
        _is_ultraface,
        lambda model: TextureTransform(value_range=(0, 255), mean=127, std=128),
        _ultraface,
        min_score=0.7,
        max_overlap=0.3,
    ),
)

PALMS = (
    BoxFamily(
        "BlazePalm",
        "18 values and a score for each anchor",
        lambda model: _blaze_levels(model, _PALM_COLUMNS),
        lambda model: TextureTransform(fit="letterbox"),
        lambda model, outputs: _blaze(model, outputs, _PALM_COLUMNS),
        min_score=0.5,
        max_overlap=0.3,
    ),
)

OBJECTS = (
    BoxFamily(
        "FastestDet",
        "one output (1, 5 + classes, height / 16, width / 16)",
        _is_fastestdet,
        lambda model: TextureTransform(swizzle="bgr"),
        _fastestdet,
        min_score=0.65,
        max_overlap=0.45,
        class_count=lambda model: model.shapes[0][1] - 5,
    ),
    BoxFamily(
        "YOLOX",
        "one output (1, cells at strides 8, 16 and 32, 5 + classes), not decoded",
        _yolox_levels,
        lambda model: BGR_BYTES.with_fit("letterbox").with_pad_color(114 / 255),
        _yolox,
        min_score=0.3,
        max_overlap=0.45,
        class_count=lambda model: model.shapes[0][2] - 5,
        pads_after=True,
    ),
    BoxFamily(
        "SSD",
        "boxes, classes, scores and a count, as LiteRT's detection post-processing gives them",
        _is_ssd,
        lambda model: SIGNED,
        _ssd,
        min_score=0.5,
        max_overlap=1.0,  # the model has suppressed already
    ),
)
