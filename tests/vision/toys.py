"""Tiny models with the shapes of the real families. They find red things, so their answers are known."""

import numpy as np

import tensel as ts
import tensel.functional as F


def start(size, channels=3, dtype="float32"):
    graph = ts.FunctionalGraph()
    return graph, graph.add_input(dtype, (1, channels, size[1], size[0]))


def redness(x, stride, span, red=0):
    """(1, cells, 1): 1 where a cell is pure red and 0 where it is grey. `span` is white less black."""
    difference = (x[:, red : red + 1] - x[:, 1:2]) / span
    return F.reshape(F.avg_pool2d(difference, stride), (1, -1, 1))


def rows(like, *values):
    return like * 0 + np.array(values, np.float32)


def blaze(side=64, points=((-2, 0), (2, 0), (0, 1), (0, 2), (-4, 0), (4, 0))):
    """Boxes of 8 pixels on the red cells of 4."""
    graph, x = start((side, side))
    red = redness(x, 4, 2 if len(points) == 6 else 1)
    return graph.compile(rows(red, 0, 0, 8, 8, *np.ravel(points)), red * 20 - 16)


def palm():
    return blaze(points=((0, 2), (0, 0), (0, -2), *[(0, 0)] * 4))


def yunet(size=(64, 64)):
    graph, x = start(size)
    reds = [F.relu(redness(x, stride, 255, red=2)) for stride in (8, 16, 32)]
    boxes = [rows(red, 0.5, 0.5, 0, 0) for red in reds]
    return graph.compile(
        *reds, *(red * 1.001 for red in reds), *boxes, *(rows(red, *[0.5] * 10) for red in reds)
    )


def _cell_corners():
    return np.array([[x, y, x + 1, y + 1] for y in range(8) for x in range(8)], np.float32)[None] / 8


def ultraface():
    graph, x = start((64, 64))
    red = redness(x, 8, 2)
    return graph.compile(F.concat([1 - red, red], 2), red * 0 + _cell_corners())


def ssd():
    """Of three classes it finds the last, and it counts only its best box."""
    graph, x = start((64, 64), dtype="uint8")
    scores, order = F.topk(redness(F.float(x), 8, 255)[..., 0], 4)
    boxes = F.index_select(_cell_corners()[..., [1, 0, 3, 2]], 1, order[0])
    return graph.compile(boxes, scores * 0 + 2, F.max(scores, scores[:, :1]), scores[:, 0] * 0 + 1)


def yolox():
    graph, x = start((64, 64))
    red = F.concat([redness(x, stride, 255, red=2) for stride in (8, 16, 32)], 1)
    return graph.compile(F.concat([rows(red, 0.5, 0.5, 0, 0), red, rows(red, 0, 0.1, 1)], 2))


def fastestdet():
    graph, x = start((128, 128))
    red = F.relu(redness(x, 16, 1, red=2))
    centre, eighth = np.arctanh(0.5), -np.log(7)
    table = F.concat([red, rows(red, centre, centre, eighth, eighth, 0, 0.1, 1)], 2)
    return graph.compile(F.reshape(F.transpose(table, 1, 2), (1, 8, 8, 8)))


def selfie():
    graph, x = start((32, 32))
    return graph.compile(F.clamp(x[:, :1] - x[:, 1:2], 0.0, 1.0))


def class_map(classes, wanted):
    graph, x = start((32, 32))
    is_wanted = (np.arange(classes) == wanted).astype(np.float32).reshape(1, -1, 1, 1)
    return graph.compile((x[:, :1] - x[:, 1:2] - 1) * 20 * is_wanted)


def classifier():
    """Red, green or blue."""
    graph, x = start((8, 8))
    return graph.compile(F.reduce_mean(x, (2, 3)))


def ring(count, radius):
    """Points on a circle in the middle of a crop of 32. A face's eye corners lie level."""
    angles = np.arange(count) * 2.4
    if count > 263:
        angles[[33, 263]] = np.pi, 0
    return np.stack([16 + radius * np.cos(angles), 16 + radius * np.sin(angles), np.zeros(count)], 1)


def landmarks(count):
    """Present wherever the middle of the crop is red."""
    graph, x = start((32, 32))
    red = x[:, 0, 16:17, 16] - x[:, 1, 16:17, 16]
    points, presence = rows(red, *ring(count, 32 / 3).ravel()), red * 20 - 10
    return graph.compile(points, presence, *([F.sigmoid(red * 5)] if count == 21 else []))


def negative(channels=3, halvings=0):
    graph, x = start((32, 32), channels)
    small = F.avg_pool2d(x, 2**halvings)
    return graph.compile(1 - x + 0 * F.interpolate(small, scale_factor=2**halvings))


def scene(size, *boxes):
    """Grey, with a red patch in each (x0, y0, x1, y1)."""
    picture = np.full((size[1], size[0], 3), 90, np.uint8)
    for x0, y0, x1, y1 in boxes:
        picture[y0:y1, x0:x1] = 255, 0, 0
    return picture
