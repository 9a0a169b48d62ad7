"""Picture-to-picture networks in ONNX's own operators, and onnxruntime's result for a whole picture."""

import cv2
import numpy as np
import onnx
from onnx import helper, numpy_helper

import tensel as ts
from tensel import vision
from tests.support.oracle import run_onnxruntime


class Net:
    """Each method takes and gives (name, channels)."""

    def __init__(self, seed=0, channels=3):
        self.rng, self.nodes, self.weights = np.random.default_rng(seed), [], {}
        self.input = "x", channels

    def constant(self, values, dtype=np.int64):
        self.weights[name := f"c{len(self.weights)}"] = np.asarray(values, dtype)
        return name

    def node(self, op, x, *others, channels=None, **attributes):
        names = [each[0] if isinstance(each, tuple) else each for each in (x, *others)]
        self.nodes.append(helper.make_node(op, names, [name := f"v{len(self.nodes)}"], **attributes))
        return name, channels or x[1]

    def noise(self, *shape, fan=1):
        return self.constant(self.rng.normal(size=shape) / np.sqrt(fan), np.float32)

    def conv(self, x, channels=4, kernel=3, pad=None, **options):
        pad = kernel // 2 * options.get("dilations", [1])[0] if pad is None else pad
        options |= {} if "auto_pad" in options else {"pads": [pad] * 4}
        weights = self.noise(channels, x[1], kernel, kernel, fan=x[1] * kernel**2 / 1.5)
        return self.node("Conv", x, weights, self.noise(channels, fan=30), channels=channels, **options)

    def up_conv(self, x, stride, kernel, pad, extra=0):
        weights = self.noise(x[1], 4, kernel, kernel, fan=x[1] * (kernel / stride) ** 2)
        options = {"strides": [stride] * 2, "pads": [pad] * 4, "output_padding": [extra] * 2}
        return self.node("ConvTranspose", x, weights, channels=4, **options)

    def pad(self, x, amount, mode):
        return self.node("Pad", x, self.constant([0, 0, amount, amount] * 2), mode=mode)

    def crop(self, x, before, after):
        ends = [-after or 2**31] * 2
        return self.node("Slice", x, self.constant([before] * 2), self.constant(ends), self.constant([2, 3]))

    def resize(self, x, scale, mode="nearest", **options):
        scales = self.constant([1, 1, scale, scale], np.float32)
        return self.node("Resize", x, "", scales, mode=mode, **options)

    def resize_like(self, x, like):
        sizes = self.node("Shape", like, start=2)
        return self.node("Resize", x, "", "", sizes, mode="linear", axes=[2, 3])

    def shuffle(self, x, factor, channels=4):
        wide = self.conv(x, channels * factor**2, 1)
        return self.node(
            "DepthToSpace", wide, blocksize=factor, mode=self.pick("DCR", "CRD"), channels=channels
        )

    def unshuffle(self, x, factor):
        return self.node("SpaceToDepth", x, blocksize=factor, channels=x[1] * factor**2)

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def finish(self, x, size=("w", "h")):
        """Ends in values around a middle grey, so that none is clamped."""
        return self.model(self.node("Sigmoid", self.conv(x, self.input[1], 1)), size)

    def model(self, x, size=("w", "h")):
        shape = [1, self.input[1], size[1], size[0]]
        graph = helper.make_graph(
            self.nodes,
            "filter",
            [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape)],
            [helper.make_tensor_value_info(x[0], onnx.TensorProto.FLOAT, None)],
            [numpy_helper.from_array(array, name) for name, array in self.weights.items()],
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=9)


def _level(net, x):
    """A layer that keeps the size."""
    return net.pick(
        lambda: net.conv(x, kernel=net.pick(1, 3, 5)),
        lambda: net.conv(x, dilations=[2, 2]),
        lambda: net.conv(x, kernel=2, auto_pad=net.pick("SAME_UPPER", "SAME_LOWER")),
        lambda: net.conv(net.pad(x, 1, net.pick("reflect", "edge")), pad=0),
        lambda: net.crop(net.conv(net.pad(x, 2, "reflect"), pad=0), 1, 1),
        lambda: net.node(net.pick("MaxPool", "AveragePool"), x, kernel_shape=[3, 3], pads=[1] * 4),
        lambda: net.node("Add", (y := net.conv(x)), net.node("Relu", net.conv(y))),
        lambda: net.node("Mul", x, net.node("ReduceMax", x, net.constant([1]))),
        lambda: net.node("Softmax", net.conv(x), axis=1),
    )()


def _down(net, x, by):
    return net.pick(
        lambda: net.conv(x, strides=[by] * 2),
        lambda: net.conv(x, strides=[by] * 2, auto_pad="SAME_UPPER"),
        lambda: net.node(net.pick("MaxPool", "AveragePool"), x, kernel_shape=[by] * 2, strides=[by] * 2),
        lambda: net.conv(net.unshuffle(x, by), kernel=1),
        lambda: net.resize(x, 0.5, "linear") if by == 2 else net.conv(x, 4, by, 0, strides=[by] * 2),
    )()


def _up(net, x, by):
    return net.pick(
        lambda: net.resize(x, by, net.pick("nearest", "linear", "cubic")),
        lambda: net.resize(x, by, "linear", coordinate_transformation_mode="asymmetric"),
        lambda: net.shuffle(x, by),
        lambda: net.up_conv(x, by, by + 2, 1),
        lambda: net.up_conv(x, by, 3, 1, by - 1),
        lambda: net.up_conv(x, by, by, 0),
    )()


def random_filter(seed):
    """A U-Net of random parts. Also what its sides must be multiples of, its scale and its lost border."""
    net = Net(seed)
    factors, scale, border = (
        net.pick([], [2], [2], [3], [2, 2], [2, 3]),
        net.pick(1, 1, 2, 3),
        net.pick(0, 0, 1, 2),
    )

    def body(x, factors):
        x = _level(net, x)
        if not factors:
            return x
        inner = _up(net, body(_down(net, x, factors[0]), factors[1:]), factors[0])
        return _level(net, net.node("Concat", x, inner, axis=1, channels=x[1] + inner[1]))

    x = body(net.conv(net.input, kernel=2 * border + 1, pad=0), factors)
    return net.finish(x if scale == 1 else _up(net, x, scale)), int(np.prod(factors)), scale, border


def noise(size, channels=3, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (size[1], size[0], channels), np.uint8)


def large_picture(size):
    detail = noise(size).astype(np.int16) // 8 - 16
    return (
        (cv2.resize(noise((48, 27), seed=1), size, interpolation=cv2.INTER_CUBIC) + detail)
        .clip(0, 255)
        .astype("u1")
    )


def whole(model, picture, multiple=1, scale=1, border=0):
    """From 0 to 1. The picture's edge is repeated for the border, and then to the next multiple."""
    height, width = picture.shape[:2]
    pads = [(border, border + -side % multiple) for side in (height, width)]
    values = picture / 255 if picture.dtype == np.uint8 else picture
    x = np.pad(values, [*pads, (0, 0)], "edge").transpose(2, 0, 1)[None].astype(np.float32)
    (y,) = run_onnxruntime(model, {ts.load(model).inputs[0].name: x})
    return y[0].transpose(1, 2, 0)[: round(height * scale), : round(width * scale)]


def filtered(ctx, model, picture, dtype="f4", **options):
    """The colours of what an ImageFilter makes of the picture."""
    model = ts.load(model) if isinstance(model, onnx.ModelProto) else model
    with vision.ImageFilter(ctx, model, dtype=dtype, **options) as task:
        return ts.image_from_texture(task(ts.texture_from_image(ctx, picture)).texture)[..., :3]
