"""Each old form of an operator gives, after forwarding, what onnxruntime makes of the original."""

import re

import numpy as np
import onnx
import pytest

import tensel as ts
import tensel.functional as F
from tensel.functional._opsets import _CHANGES
from tests.functional.harness import assert_same, build, run_checked, run_onnx

X = np.random.default_rng(0).normal(size=(2, 4, 5, 6)).astype(np.float32)
CONSTANTS = """<
    float[4] up = {1, 1, 1.5, 2.5}, float[4] mixed = {1, 1, 0.7, 1.5}, float[0] none = {},
    float[4] four = {1, 2, 0.5, 3}, float[2] two = {2, -1}, int64[1] one = {1}, int64[3] shape = {4, 5, 6},
    int64[1, 1, 1, 2] at = {3, 0}, float[1, 1, 1, 2] new = {8, 9}, float[1, 4] box = {0.5, 1, 4, 3.5},
    int64[4] size = {2, 4, 7, 4}, int64[4] signal = {8, 5, 6, 1}, int64[4] points = {2, 6, 10, 2}
>"""
REDUCTIONS = ["L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "SumSquare"]
NO_OFFSET = 'coordinate_transformation_mode = "tf_half_pixel_for_nn"'
FORMS = [
    (7, "y = BatchNormalization<spatial = 1>(x, four, four, four, four)"),
    (
        7,
        """m = ReduceMax<axes = [0], keepdims = 0>(x)  v = Exp(m)
        y = BatchNormalization<spatial = 0>(x, v, m, m, v)""",
    ),
    (9, "y = BatchNormalization<epsilon = 0.1>(x, four, four, four, four)"),
    (7, "y = Clip<min = -0.5, max = 1.0>(x)"),
    (10, "y = Clip<max = 0.5>(x)"),
    (17, "s = Reshape(x, signal) y = DFT(s)"),
    (17, "s = Reshape(x, signal) y = DFT<axis = 2, onesided = 1>(s)"),
    (7, "y = Dropout<ratio = 0.3>(x)"),
    (7, "y, mask = Dropout<ratio = 0.3>(x)"),
    (10, "y, mask = Dropout<ratio = 0.3>(x)"),
    (16, "g = Reshape(x, points) y = GridSample(x, g)"),
    (16, 'g = Reshape(x, points) y = GridSample<mode = "bicubic">(x, g)'),
    (18, "y = GroupNormalization<num_groups = 2>(x, two, two)"),
    (7, "y = ImageScaler<scale = 0.5, bias = [1.0, 2.0, 3.0, 4.0]>(x)"),
    (7, "y = Pad<pads = [0, 0, 1, 2, 0, 1, 0, -1], value = 1.5>(x)"),
    (10, 'y = Pad<pads = [0, 0, 1, 2, 0, 0, 2, 1], mode = "reflect">(x)'),
    (11, "y = ReduceSum<axes = [1, -1]>(x)"),
    (7, "y = ReduceSum(x)"),
    *((13, f"e = Exp(x) y = Reduce{kind}<axes = [2]>(e)") for kind in REDUCTIONS),
    (7, "y = Upsample<scales = [1.0, 1.0, 1.5, 2.5]>(x)"),
    (7, 'y = Upsample<scales = [1.0, 1.0, 2.0, 3.0], mode = "linear">(x)'),
    (9, "y = Upsample(x, up)"),
    (9, 'y = Upsample<mode = "linear">(x, up)'),
    (10, "y = Resize(x, up)"),
    (10, "y = Resize(x, mixed)"),
    (10, 'y = Resize<mode = "linear">(x, mixed)'),
    (11, "y = Resize(x, none, mixed)"),
    (11, 'y = Resize<mode = "cubic">(x, none, none, size)'),
    (11, f'y = Resize<{NO_OFFSET}, nearest_mode = "floor">(x, none, up)'),
    (11, f"y = Resize<{NO_OFFSET}>(x, none, none, size)"),
    (10, "y = RoiAlign<output_height = 2, output_width = 3>(x, box, one)"),
    (
        8,
        """first = ReduceMax<axes = [1], keepdims = 0>(x)
        last, y = Scan<num_scan_inputs = 1, directions = [1], body = b (float[5, 6] s, float[5, 6] v)
            => (float[5, 6] t, float[5, 6] u) { t = Add(s, v) u = Softmax<axis = 0>(t) }>("", first, x)""",
    ),
    (9, "y = Scatter<axis = 3>(x, at, new)"),
    (9, "y = Slice<starts = [1, -3], ends = [3, 1000], axes = [1, 3]>(x)"),
    (7, "y = Slice<starts = [1], ends = [2]>(x)"),
    (7, "z, y = Split<axis = 2, split = [2, 3]>(x)"),
    (13, "z, y, w = Split<axis = 3>(x)"),
    (11, "u = Unsqueeze<axes = [0, -1]>(x) y = Squeeze<axes = [0]>(u)"),
    (7, "u = Unsqueeze<axes = [2]>(x) y = Squeeze(u)"),
    (9, "y, i = TopK<k = 2, axis = 1>(x)"),
    *(
        (opset, f"y = {name}{axis}(x)")
        for name in ("Softmax", "LogSoftmax", "Hardmax")
        for opset, axis in [(7, ""), (12, "<axis = -2>"), (11, "<axis = 3>")]
    ),
]


def model_of(opset, body):
    proto = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["": {opset}]> '
        f"g (float[2, 4, 5, 6] x) => (float[] y) {CONSTANTS} {{ {body} }}"
    )
    for unused in [
        tensor for tensor in proto.graph.initializer if not re.search(rf"\b{tensor.name}\b", body)
    ]:
        proto.graph.initializer.remove(unused)
    return proto


def expected_of(opset, body):
    if "GroupNormalization" in body:  # onnxruntime refuses this deprecated version
        groups, two = X.reshape(2, 2, -1), np.float32([[2], [-1]])
        scaled = (groups - groups.mean(2, keepdims=True)) / np.sqrt(groups.var(2, keepdims=True) + 1e-5)
        return (scaled * two + two).reshape(X.shape)
    return run_onnx(model_of(opset, body), [X])


@pytest.mark.parametrize(
    ("opset", "body"),
    FORMS,
    ids=[f"{i}-{re.findall(r'= ([A-Z]+[a-z]+)', b)[-1]}" for i, (_, b) in enumerate(FORMS)],
)
def test_an_old_operator_keeps_its_meaning(opset, body):
    source = ts.load(model_of(opset, body))
    model, _ = build(lambda x: F.forward(source, x), [X])
    assert_same(run_checked(model, [X]), expected_of(opset, body))


def test_attributes_become_inputs_of_the_operators_type():
    text = """<ir_version: 8, opset_import: ["": 9]> g (float16[n] x) => (float16[m] y) {
        clipped = Clip<max = 0.5>(x)  y = Pad<pads = [1, 0], value = 2.0>(clipped)
    }"""
    source, x = ts.load(onnx.parser.parse_model(text)), np.float16([-1, 1])
    assert_same(run_checked(build(lambda x: F.forward(source, x), [x])[0], [x]), np.float16([2, -1, 0.5]))


def test_every_breaking_change_of_onnx_has_a_rule():
    """Fails when a new release of onnx removes an attribute, changes a default or deprecates an operator."""

    def defaults(schema):
        return {name: attribute.default_value for name, attribute in schema.attributes.items()}

    missing = set()
    for new in onnx.defs.get_all_schemas_with_history():
        if not new.domain and new.since_version > 7 and onnx.defs.has(new.name, new.since_version - 1):
            old = onnx.defs.get_schema(new.name, new.since_version - 1)
            changed = any(defaults(new).get(name) != value for name, value in defaults(old).items())
            covered = any(
                version == new.since_version or (new.deprecated and version > new.since_version)
                for version, _ in _CHANGES.get(new.name, [])
            )
            if (changed or new.deprecated) and not covered:
                missing.add((new.name, new.since_version))
    assert not missing
