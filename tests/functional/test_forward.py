import numpy as np
import onnx
import pytest

import tensel as ts
import tensel.functional as F
from tests.functional.harness import assert_same, build, run_checked, run_onnx
from tests.functional.references import softmax
from tests.support.samples import model_entries, model_input, shared_file


def parsed(opset, text):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}]> {text}')


def names(ports):
    return [port.name for port in ports]


def assert_close(results, expected, tolerance):
    for result, want in zip(results, expected, strict=True):
        assert (result.shape, result.dtype) == (want.shape, want.dtype)
        assert abs(result - want.astype(float)).max() <= tolerance * abs(want).max()


@pytest.mark.parametrize("entry", model_entries(slow=["style_mosaic.onnx"]))
def test_a_real_model_gives_the_same_after_forwarding(entry):
    path = shared_file(f"models/{entry['file']}")
    source, x = ts.load(path), model_input(entry)
    graph = ts.FunctionalGraph()
    model = graph.compile(F.forward(source, graph.add_inputs(source)))
    assert model.inputs == source.inputs
    assert names(model.outputs) == names(source.outputs)
    # The import of LiteRT has its own tests, against LiteRT.
    expected = run_onnx(onnx.load(path) if path.suffix == ".onnx" else source.to_onnx(), [x])
    assert_close(run_checked(model, [x]), expected, 1e-2 if x.dtype == np.float16 else 1e-4)


def test_gamma_and_normalise_wrapper(run):
    path = shared_file("models/mnist.onnx")
    source_model = ts.load(path)
    graph = ts.FunctionalGraph()
    rgb = graph.add_input_from(source_model, 0)
    logits = F.forward(source_model, F.pow(rgb, F.constant(1 / 2.2)) * 2 - 1)[0]
    model = graph.compile(F.softmax(logits, dim=-1))
    x = np.random.default_rng(0).random((1, 1, 28, 28), np.float32)
    (expected,) = run_onnx(onnx.load(path), [x ** (1 / 2.2) * 2 - 1])
    assert_same(run(model, [x]), softmax(expected, -1))


def test_softmax_added_to_a_classifier(run):
    import cv2

    path = shared_file("models/mnist.onnx")
    source = ts.load(path)
    x = cv2.line(np.zeros((28, 28), np.float32), (14, 4), (14, 23), 1.0, 2)[None, None]
    model, _ = build(lambda x: F.softmax(F.forward(source, x)[0], dim=-1), [x])
    (probabilities,) = run(model, [x])
    assert_same([probabilities], softmax(run_onnx(onnx.load(path), [x])[0], -1))
    assert probabilities.argmax() == 1


def test_static_sizes_make_a_dynamic_models_outputs_known():
    path = shared_file("models/yunet_s_dynamic.onnx")
    x = np.random.default_rng(0).random((1, 3, 64, 96), np.float32) * 255
    model, outputs = build(lambda x: F.forward(ts.load(path), x), [x])
    expected = run_onnx(onnx.load(path), [x])
    assert [output.shape for output in outputs] == [array.shape for array in expected]
    assert_close(run_checked(model, [x]), expected, 1e-4)


BRANCHING = """g (float[n, 2] x) => (float[n, 2] y) <float[2, 2] w = {1, -2, 3, 4}, float zero = {0}> {
    product = MatMul(x, w)
    total = ReduceSum<keepdims = 0, axes = [0, 1]>(product)
    positive = Greater(total, zero)
    y = If(positive) <
        then_branch = yes () => (float[n, 2] r) { t = Softmax<axis = 0>(product)  r = Add(t, x) },
        else_branch = no () => (float[n, 2] r) { t = ReduceMax<axes = [1]>(product)  r = Sub(x, t) }
    >
}"""


@pytest.mark.parametrize("sign", [1, -1])
def test_one_model_twice_with_subgraphs(run, sign):
    proto, x = parsed(11, BRANCHING), np.float32([[1, 2], [3, 0.5]]) * sign
    source = ts.load(proto)
    before = source.to_onnx()
    graph = ts.FunctionalGraph()
    (first,) = F.forward(source, graph.add_input("float32", ("batch", 2), "t"))
    (second,) = F.forward_with_copy(source, {"x": -first})
    model = graph.compile(first, second)
    assert first.shape == second.shape == ("batch", 2)
    assert names(model.outputs) == ["y", "y_1"]
    assert [constant.shape for constant in model.constants].count((2, 2)) == 1
    assert source.to_onnx() == before
    (expected,) = run_onnx(proto, [x])
    assert_same(run(model, [x]), [expected, *run_onnx(proto, [-expected])])


def test_old_new_saved_and_built_models_in_one_graph(run, tmp_path):
    x = np.random.default_rng(0).normal(size=(2, 3, 4)).astype(np.float32)
    ports = "g (float[2, 3, 4] x) => (float[2, 3, 4] y)"
    ts.load(parsed(7, ports + "{ y = Softmax(x) }")).save(tmp_path / "old.tensel")
    sources = [
        ts.load(parsed(24, ports + "{ y = Swish(x) }")),
        ts.load(tmp_path / "old.tensel"),
        ts.load(parsed(onnx.defs.onnx_opset_version(), ports + "{ y = Neg(x) }")),
        build(lambda x: F.cumsum(x, 1), [x])[0],
    ]
    graph = ts.FunctionalGraph()
    y = graph.add_input_from(sources[0], "x")
    for source in sources:
        (y,) = F.forward(source, y)
    expected = -softmax((x / (1 + np.exp(-x))).reshape(2, 12), 1).reshape(x.shape).cumsum(1)
    assert_same(run(graph.compile(y), [x]), expected)


PAIR = "g (float[n, 3] a, float[m, 3] b) => (float[n, 3] sum) { sum = Add(a, b) }"


def test_inputs_from_a_model_take_its_names():
    source, graph = ts.load(parsed(17, PAIR)), ts.FunctionalGraph()
    a, _ = graph.add_inputs(source)
    graph.add_input_from(source, 0)
    graph.add_input_from(source, -1, name="other")
    model = graph.compile(F.forward(source, a, np.ones((1, 3))))
    assert [(p.name, p.shape[0]) for p in model.inputs] == [
        ("a", "n"),
        ("b", "m"),
        ("a_1", "n"),
        ("other", "m"),
    ]


def test_a_dynamic_size_is_checked_against_a_static_one_at_run_time(run):
    source = ts.load(
        parsed(17, "g (float[1, 2] x) => (float[2] y) <int64[1] s = {-1}> { y = Reshape(x, s) }")
    )
    model, _ = build(lambda x: F.forward(source, x), [np.float32([[1, 2]])], [("batch", 2)])
    assert_same(run(model, [np.float32([[1, 2]])]), np.float32([1, 2]))
    with pytest.raises(Exception, match=r"(?i)reshape"):
        run(model, [np.ones((3, 2), np.float32)])


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([F.zeros(2, 3)], r"takes 2 inputs, \['a', 'b'\], and got 1"),
        ([{"a": F.zeros(2, 3)}], r"inputs are \['a', 'b'\]"),
        ([F.zeros(2, 3), F.zeros(2, 4)], r"'b' has shape \('m', 3\), and this tensor \(2, 4\)"),
        ([F.zeros(2, 3), F.zeros(2, 3, dtype="int32")], "F.type"),
        ([F.zeros(2, 3), F.zeros(4, 3)], "does not work with the input shapes"),
    ],
)
def test_mistakes(inputs, message):
    with pytest.raises(ts.InputError, match=message):
        F.forward(ts.load(parsed(17, PAIR)), *inputs)
