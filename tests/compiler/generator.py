"""Seeded graphs of 3 to 15 mixed operators.

onnxruntime computes each node as it is drawn, which gives its shape and weeds out results that rounding
would decide. Sizes come from short lists, so that graphs share shaders.
"""

import math
import random

import numpy as np
from onnx import helper

from tests.support.oracle import make_model, run_onnxruntime

CHANNELS = (1, 2, 3, 4, 4, 5, 6, 7, 8, 8, 8, 12, 16, 18)
PICTURES = ((1, 1), (1, 6), (5, 1), (2, 2), (4, 4), (4, 4), (3, 5), (6, 6), (6, 6), (7, 9), (8, 8), (13, 10))
MOST_ELEMENTS = 6000
LARGEST = 100
NEAR_A_JUMP = 1e-3


class Unfit(Exception):
    """This draw does not suit the graph so far."""


def need(condition):
    if not condition:
        raise Unfit


class RandomGraph:
    """`model` and `feeds`. It `has_jumps` if a small error can change a result by much."""

    def __init__(self, seed):
        self.random, self._noise = random.Random(seed), np.random.default_rng(seed)
        self.nodes, self.feeds, self.constants, self.values = [], {}, {}, {}
        self.has_jumps = False
        self.input((self.one_of(1, 1, 1, 2), self.one_of(*CHANNELS), *self.one_of(*PICTURES)))
        count = self.random.randint(3, 15)
        while len(self.nodes) < count:
            before = list(self.nodes), dict(self.feeds), dict(self.constants), dict(self.values)
            try:
                self.random.choices(list(DRAWS), DRAWS.values())[0](self)
                need(len(self.nodes) <= 15)
            except Unfit:
                self.nodes, self.feeds, self.constants, self.values = before
        self.model = make_model(self.nodes, self.feeds, self._outputs(), self.constants)
        if self.chance(0.25):
            for axis in self.one_of((0,), (2, 3), (0, 1, 2, 3)):
                self.model.graph.input[0].type.tensor_type.shape.dim[axis].dim_param = "nchw"[axis]

    def _outputs(self):
        read = {name for node in self.nodes for name in node.input}
        ends = [name for name in self.values if name not in read and self.chance(0.9)]
        others = [name for name in self.values if self.chance(0.06)]  # inputs and repeats among them
        return ends + others or [self.nodes[-1].output[0]]

    def one_of(self, *options):
        return self.random.choice(options)

    def chance(self, share):
        return self.random.random() < share

    def noise(self, *shape):
        return self._noise.standard_normal(shape).astype(np.float32)

    def input(self, shape, array=None):
        name = f"x{len(self.feeds)}"
        self.feeds[name] = self.values[name] = self.noise(*shape) if array is None else array
        return name

    def constant(self, array, dtype=None):
        name = f"c{len(self.constants)}"
        self.constants[name] = np.asarray(array, dtype)
        return name

    def operand(self, array):
        """Usually a constant, and sometimes an input."""
        return self.input(None, array) if self.chance(0.12) else self.constant(array)

    def pick(self, suits=lambda array: True, kinds="f"):
        """A value and its shape. Recent ones are likelier."""
        names = [name for name, a in self.values.items() if a.dtype.kind in kinds and suits(a)]
        need(names)
        name = names[-1] if self.chance(0.55) else self.random.choice(names)
        return name, self.values[name].shape

    def picture(self):
        return self.pick(lambda array: array.ndim == 4)

    def axis(self, shape):
        need(shape)
        return 1 if len(shape) == 4 and self.chance(0.6) else self.random.randrange(len(shape))

    def add(self, op_type, *inputs, outputs=1, **attributes):
        names = [f"v{len(self.nodes)}_{index}" for index in range(outputs)]
        node = helper.make_node(op_type, inputs, names, **attributes)
        feeds = {name: self.values[name] for name in inputs if name in self.values}
        constants = {name: self.constants[name] for name in inputs if name in self.constants}
        try:
            results = run_onnxruntime(make_model([node], feeds, names, constants), feeds)
        except Exception as error:  # onnxruntime's errors have no common base
            raise Unfit from error
        need(all(0 < a.size <= MOST_ELEMENTS and np.abs(a).max() < LARGEST for a in results))
        self.nodes.append(node)
        self.values.update(zip(names, results, strict=True))
        return names[0] if outputs == 1 else names


def convolution(g, transposed=False):
    x, (_, channels, _, _) = g.picture()
    outputs, groups = g.one_of(*CHANNELS), 1
    kind = g.one_of("dense", "dense", "same", "depthwise", "grouped")
    if kind == "grouped":
        groups = g.one_of(*(n for n in range(1, channels + 1) if channels % n == 0))
        outputs = groups * g.one_of(1, 2, 4)
    elif kind != "dense":
        outputs, groups = channels, channels if kind == "depthwise" else 1
    kernel = g.one_of(*[(1, 1)] * 6, *[(3, 3)] * 5, (2, 2), (3, 1), (5, 5))
    stride, gap = g.one_of(*[(1, 1)] * 8, (2, 1), (2, 1), (1, 2))
    pads = g.one_of(*[[size // 2 for size in kernel] * 2] * 5, [0] * 4, [0, 0, 1, 1])
    shape = (channels, outputs // groups) if transposed else (outputs, channels // groups)
    scale = math.sqrt(channels // groups * math.prod(kernel))
    inputs = [x, g.operand(g.noise(*shape, *kernel) / np.float32(scale))]
    inputs += [g.operand(g.noise(outputs))] if g.chance(0.7) else []
    strides = [g.one_of(1, 2, 2) if transposed else stride] * 2
    op_type = "ConvTranspose" if transposed else "Conv"
    return g.add(op_type, *inputs, group=groups, strides=strides, dilations=[gap, gap], pads=pads)


def row_convolution(g):
    x, shape = g.pick(lambda array: array.ndim == 3)
    weights = g.noise(g.one_of(*CHANNELS), shape[1], g.one_of(1, 3)) / np.float32(math.sqrt(shape[1]))
    return g.add("Conv", x, g.constant(weights))


def transposed_convolution(g):
    convolution(g, transposed=True)


def pool(g):
    x, shape = g.picture()
    op_type = g.one_of("MaxPool", "AveragePool")
    if g.chance(0.25):
        return g.add(f"Global{op_type}", x)
    size, stride = g.one_of(2, 3), g.one_of(1, 2)
    extra = {"count_include_pad": g.one_of(0, 1)} if op_type == "AveragePool" else {}
    pads = g.one_of([0] * 4, [1] * 4, [0, 0, 1, 1])
    window = {"kernel_shape": [size] * 2, "strides": [stride] * 2, "pads": pads}
    rounds_up = g.one_of(0, 0, 1)
    result = g.add(op_type, x, ceil_mode=rounds_up, **window, **extra)
    # onnxruntime's shape inference and its kernel disagree on a last window that starts in the padding.
    spans = np.add(shape[2:], pads[0] + pads[2] - size)
    need(
        (spans >= 0).all()
        and g.values[result].shape[2:] == tuple((spans + rounds_up * (stride - 1)) // stride + 1)
    )
    return result


def resize(g):
    x, shape = g.picture()
    if g.chance(0.4):
        scales = g.constant([1, 1, g.one_of(1, 2), 2], np.float32)
        return g.add(
            "Resize", x, "", scales, coordinate_transformation_mode="asymmetric", nearest_mode="floor"
        )
    sizes = g.constant([*shape[:2], *g.one_of(*PICTURES)])
    corners = g.one_of("half_pixel", "align_corners", "asymmetric")
    return g.add("Resize", x, "", "", sizes, mode="linear", coordinate_transformation_mode=corners)


def pad(g):
    x, shape = g.pick(lambda array: array.ndim > 0)
    pads = np.zeros((2, len(shape)), np.int64)
    mode = g.one_of("constant", "constant", "constant", "reflect", "edge")
    for _ in range(g.one_of(1, 2)):
        amounts = (0, 1, 2, 4, -1) if mode == "constant" else (0, 1, 1)
        pads[:, g.axis(shape)] = g.one_of(*amounts), g.one_of(*amounts)
    need(mode != "reflect" or (pads < shape).all())
    fill = g.constant(g.one_of(0, 0, 1.5), np.float32)
    return g.add("Pad", x, g.constant(pads.reshape(-1)), fill, mode=mode)


def concat(g):
    x, shape = g.pick()
    axis = g.axis(shape)
    before, after = shape[:axis], shape[axis + 1 :]
    parts = [x]
    for _ in range(g.one_of(1, 1, 2, 3)):
        if g.chance(0.15):
            parts.append(g.operand(g.noise(*before, g.one_of(1, 3, 4), *after)))
        else:
            parts.append(
                g.pick(lambda a: a.ndim > axis and (a.shape[:axis], a.shape[axis + 1 :]) == (before, after))[
                    0
                ]
            )
    g.random.shuffle(parts)
    return g.add("Concat", *parts, axis=axis)


def split(g):
    x, shape = g.pick()
    axis = g.axis(shape)
    first = g.one_of(shape[axis] // 2, 4, 4, 1)
    need(0 < first < shape[axis])
    g.add("Split", x, g.constant([first, shape[axis] - first]), axis=axis, outputs=2)


def slice_(g):
    x, shape = g.pick()
    axis = g.axis(shape)
    start, end, step = g.one_of(
        (0, 4, 1), (4, 99, 1), (4, 8, 1), (1, 99, 1), (0, -1, 1), (0, 99, 2), (-1, -99, -1)
    )
    return g.add("Slice", x, *(g.constant([number]) for number in (start, end, axis, step)))


def shuffle(g):
    x, (n, c, h, w) = g.picture()
    kind = g.one_of("channels", "DepthToSpace", "SpaceToDepth")
    if kind != "channels":
        mode = {"mode": g.one_of("DCR", "CRD")} if kind == "DepthToSpace" else {}
        return g.add(kind, x, blocksize=2, **mode)
    grouped = g.add("Transpose", g.add("Reshape", x, g.constant([n, 2, -1, h, w])), perm=[0, 2, 1, 3, 4])
    return g.add("Reshape", grouped, g.constant([n, c, h, w]))


def reshape(g):
    x, shape = g.pick(kinds="fi")
    size = math.prod(shape)
    known = [a.shape for a in g.values.values() if a.size == size]
    plain = [
        (-1,),
        (0, -1),
        (0, 0, -1),
        (0, -1, 1, 1),
        (0, 0, -1, 1),
        (0, 0, 1, -1),
        (1, -1, 0, 0),
        (2, -1, 0, 0),
    ]
    target = g.one_of(*known, *plain, (1, g.one_of(*CHANNELS), -1, g.one_of(1, 2, 3)))
    return g.add("Reshape", x, g.operand(np.array(target, np.int64)))  # as an input, it cuts the plan


def transpose(g):
    x, shape = g.pick(lambda array: array.ndim > 1, "fi")
    return g.add("Transpose", x, perm=g.random.sample(range(len(shape)), len(shape)))


def repeat(g):
    x, shape = g.pick(lambda array: array.ndim > 0)
    if 1 in shape and g.chance(0.6):
        return g.add("Expand", x, g.constant([g.one_of(1, 2, 4) if n == 1 else n for n in shape]))
    axis = g.axis(shape)
    return g.add("Tile", x, g.constant([1 + (index == axis) for index in range(len(shape))]))


def _broadcasts(a, b):
    return all(m == n or 1 in (m, n) for m, n in zip(a[::-1], b[::-1], strict=False))


def _partner(g, x, shape):
    if g.chance(0.6):
        return g.pick(lambda a: _broadcasts(a.shape, shape) and (a is not g.values[x] or g.chance(0.2)))[0]
    sizes = [size if g.chance(0.5) else 1 for size in shape]
    return g.operand(g.noise(*sizes[g.one_of(0, 0, 1, 9) :]))


def arithmetic(g, x=None):
    x = x or g.pick()[0]
    shape = g.values[x].shape
    op_type = g.one_of("Add", "Add", "Add", "Add", "Mul", "Mul", "Sub", "Max", "Div", "Sum")
    if op_type == "Div":
        return g.add("Div", x, g.operand(np.asarray(1 + np.abs(g.noise(*shape[-1:])))))
    operands = [x, *(_partner(g, x, shape) for _ in range(g.one_of(2, 4, 8) if op_type == "Sum" else 1))]
    return g.add(op_type, *(operands[::-1] if g.chance(0.3) else operands))


def activation(g):
    if g.chance(0.15):
        x, shape = g.picture()
        return g.add("PRelu", x, g.constant(g.noise(shape[1], 1, 1)))
    # Sigmoid and HardSigmoid do not keep 0, which shows in spare lanes.
    return g.add(g.one_of("Relu", "Relu", "Relu", "Sigmoid", "HardSigmoid", "Identity"), g.pick()[0])


def fused_layer(g):
    arithmetic(g, g.one_of(convolution, convolution, pool, resize)(g))


def batch_norm(g):
    x, shape = g.pick(lambda array: array.ndim > 1)
    scale, bias, mean, spread = g.noise(4, shape[1])
    return g.add("BatchNormalization", x, *map(g.constant, (scale, bias, mean, 0.5 + spread**2)))


def reduction(g):
    x, shape = g.pick(lambda array: array.ndim > 0)
    axes = [2, 3] if len(shape) == 4 and g.chance(0.4) else sorted({g.axis(shape), g.axis(shape)})
    op_type = g.one_of("ReduceMean", "ReduceMean", "ReduceSum", "ReduceMax", "ReduceMin")
    return g.add(op_type, x, g.constant(axes), keepdims=g.one_of(1, 1, 1, 0))


def softmax(g):
    x, shape = g.pick(lambda array: np.abs(array).max() < 10)
    return g.add(g.one_of("Softmax", "Softmax", "LogSoftmax"), x, axis=g.axis(shape))


def matmul(g):
    x, shape = g.pick(lambda array: array.ndim > 0)
    if g.chance(0.3):
        return g.add("MatMul", x, g.pick(lambda array: array.shape[-2:-1] == shape[-1:])[0])
    weights = g.noise(shape[-1], g.one_of(*CHANNELS)) / np.float32(math.sqrt(shape[-1]))
    if len(shape) == 2 and g.chance(0.6):
        return g.add("Gemm", x, g.operand(weights.T.copy()), g.operand(g.noise(weights.shape[1])), transB=1)
    return g.add("MatMul", x, g.operand(weights))


def cast(g):
    x, shape = g.pick(kinds="fi")
    array = g.values[x]
    if array.dtype.kind == "i":
        return g.add("Cast", x, to=1)
    if g.chance(0.5):
        need(np.abs(array - 0.3).min() > NEAR_A_JUMP)
        mask = g.add("Greater", x, g.constant(0.3, np.float32))
        result = (
            g.add("Where", mask, x, _partner(g, x, shape)) if g.chance(0.6) else g.add("Cast", mask, to=1)
        )
    else:
        need((np.abs(array - np.rint(array)) > NEAR_A_JUMP)[np.abs(array) > 0.5].all())
        whole = g.add("Cast", x, to=g.one_of(6, 7))
        result = g.add("Cast", whole, to=1) if g.chance(0.7) else whole
    g.has_jumps = True
    return result


def gather(g):
    x, shape = g.pick(kinds="fi")
    axis = g.axis(shape)
    sizes = g.one_of((), (1,), (3,), (4,), (2, 2))
    indices = np.array([g.random.randrange(-shape[axis], shape[axis]) for _ in range(math.prod(sizes))])
    return g.add("Gather", x, g.operand(indices.reshape(sizes)), axis=axis)


def _layer(g, x, outputs=None, size=1, groups=1, stride=1):
    """A convolution with constant weights, as the fusions want it."""
    depth, outputs = g.values[x].shape[1] // groups, outputs or g.one_of(*CHANNELS)
    weights = g.noise(outputs, depth, size, size) / np.float32(math.sqrt(depth) * size)
    inputs = x, g.constant(weights), g.constant(g.noise(outputs))
    return g.add("Conv", *inputs, group=groups, strides=[stride] * 2, pads=[size // 2] * 4)


def _finished(g, x):
    """Often with elementwise work after it."""
    kind = g.one_of(None, None, "Relu", "Sigmoid", "arithmetic")
    return x if kind is None else arithmetic(g, x) if kind == "arithmetic" else g.add(kind, x)


def separable(g):
    x, (_, channels, _, _) = g.picture()
    x = _layer(g, x, channels, g.one_of(3, 3, 5), channels, g.one_of(1, 1, 2))
    _finished(g, _layer(g, _finished(g, x)))


def squeeze_and_excite(g):
    x, (_, channels, _, _) = g.picture()
    hidden = _finished(g, _layer(g, g.add("GlobalAveragePool", x)))
    scaled = g.add("Mul", x, _finished(g, _layer(g, hidden, channels)))
    return _layer(g, scaled) if g.chance(0.6) else scaled


def picked_channels(g):
    x = _finished(g, _layer(g, g.picture()[0]))
    start, step = g.one_of((1, 1), (0, 2), (1, 2), (-1, -1))
    _layer(g, g.add("Slice", x, *(g.constant([number]) for number in (start, 99 * step, 1, step))))


def shuffled_layer(g):
    x, (_, channels, _, _) = g.picture()
    _finished(g, _layer(g, x, g.one_of(4, 6, 12), groups=1 if channels % 2 else g.one_of(1, 2)))
    shuffle(g)


def padded_residual(g):
    x, (_, channels, _, _) = g.picture()
    more = g.one_of(1, 2, 4, 7)
    layer = _layer(g, x, channels + more, g.one_of(1, 3))
    _finished(g, g.add("Add", layer, g.add("Pad", x, g.constant([0, 0, 0, 0, 0, more, 0, 0]))))


def heads(g):
    x, _ = g.picture()
    for _ in range(g.one_of(2, 3)):
        _layer(g, _layer(g, x), size=3)


def joined_layers(g):
    x, _ = g.picture()
    parts = [_layer(g, x, g.one_of(4, 4, 8, 3), g.one_of(1, 3)) for _ in range(2)]
    joined = g.add("Concat", *parts, axis=1)
    return arithmetic(g, joined) if g.chance(0.5) else activation(g)


def detection_outputs(g):
    x, (n, _, _, _) = g.picture()
    channels, is_last = g.one_of(*CHANNELS), g.chance(0.5)
    levels = []
    for stride in (1, 2):
        level = _layer(g, x, channels, stride=stride)
        level = g.add("Transpose", level, perm=[0, 2, 3, 1]) if is_last else level
        levels.append(
            g.add("Reshape", level, g.constant([n, -1, channels] if is_last else [n, channels, -1]))
        )
    _finished(g, g.add("Concat", *levels, axis=1 if is_last else 2))


def selections(g):
    x, shape = g.pick(kinds="fi")
    axis, step = g.axis(shape), g.one_of(2, 3)
    starts = g.random.sample(range(step), step)
    parts = [g.add("Slice", x, *(g.constant([n]) for n in (start, 9999, axis, step))) for start in starts]
    g.add("Concat", *parts, axis=g.axis(shape))


def _transposed(g, x):
    rank = g.values[x].ndim
    return g.add("Transpose", x, perm=g.random.sample(range(rank), rank))


def transposed_softmax(g):
    x, shape = g.pick(lambda array: array.ndim > 1 and np.abs(array).max() < 10)
    _transposed(g, g.add("Softmax", _transposed(g, x), axis=g.random.randrange(len(shape))))


def attention(g):
    x, shape = g.pick(lambda array: array.ndim > 2 and np.abs(array).max() < 4)
    split = g.add("Reshape", x, g.constant([shape[0], g.one_of(1, 2), -1, shape[-1]]))
    order = g.one_of([0, 1, 3, 2], [0, 2, 1, 3], [0, 3, 1, 2])
    left = g.add("Transpose", split, perm=order)
    right = g.add("Transpose", split, perm=[*order[:2], order[3], order[2]])
    weights = g.add("Softmax", _finished(g, g.add("MatMul", left, right)))
    _transposed(g, g.add("MatMul", weights, left))


def layer_norm(g):
    x, shape = g.pick(lambda array: array.ndim > 0)
    if g.chance(0.6):
        axis = g.one_of(len(shape) - 1, g.axis(shape))
        scale = g.operand(g.noise(*shape[axis:]))
        return _finished(g, g.add("LayerNormalization", x, scale, axis=axis, epsilon=0.25))
    centred = g.add("Sub", x, g.add("ReduceMean", x, g.constant([-1])))
    variance = g.add("ReduceMean", g.add("Mul", centred, centred), g.constant([-1]))
    return g.add("Div", centred, g.add("Sqrt", g.add("Add", variance, g.constant(0.25, np.float32))))


def squeeze(g):
    g.add("Squeeze", g.pick(lambda array: 1 in array.shape)[0])


DRAWS = {
    convolution: 9,
    fused_layer: 5,
    row_convolution: 4,
    transposed_convolution: 2,
    pool: 5,
    resize: 3,
    pad: 5,
    concat: 12,
    split: 8,
    slice_: 6,
    shuffle: 5,
    reshape: 8,
    transpose: 4,
    repeat: 2,
    arithmetic: 9,
    activation: 8,
    batch_norm: 3,
    reduction: 4,
    softmax: 2,
    matmul: 3,
    cast: 3,
    gather: 3,
    separable: 4,
    squeeze_and_excite: 3,
    picked_channels: 2,
    shuffled_layer: 2,
    padded_residual: 2,
    heads: 2,
    joined_layers: 3,
    detection_outputs: 2,
    selections: 2,
    transposed_softmax: 2,
    attention: 3,
    layer_norm: 3,
    squeeze: 1,
}
