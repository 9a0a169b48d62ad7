"""`F.glsl` and `operators=`, against NumPy."""

import json

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import TensorProto, helper, numpy_helper

import tensel as ts
import tensel.functional as F
from tensel._base import glsl

SHIFT = "return gain * src(at[0], at[1], at[2], at[3] + 1);"


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def shifted(x):
    return np.concatenate([x[..., 1:], x[..., -1:]], -1)


def built(function, *shapes, dtype="float32"):
    graph = ts.FunctionalGraph()
    return graph.compile(function(*(graph.add_input(dtype, shape) for shape in shapes)))


def run(ctx, model, *arrays, **options):
    with ts.Worker(model, ctx, **options) as worker:
        return worker.run(*arrays)[0]


WEIGHTS = noise(5, 3, 1, 1, seed=1)


def between_layers(x):
    x = F.conv2d(x, WEIGHTS)
    return F.relu(F.glsl(SHIFT, shape=x.shape, src=x, gain=2.0))


def expected_between_layers(x):
    return np.maximum(2 * shifted(np.einsum("oc,nchw->nohw", WEIGHTS[:, :, 0, 0], x)), 0)


@pytest.mark.parametrize("shape", [(2, 3, 40, 33), ("n", 3, "h", "w"), (None, 3, None, None)], ids=str)
def test_a_layer_is_right_whole_and_sliced_after_saving_and_loading(ctx, tmp_path, shape):
    built(between_layers, shape).save(tmp_path / "own.tensel")
    model = ts.load(tmp_path / "own.tensel", allow_glsl=True)
    assert model.outputs[0].shape == (shape[0], 5, *shape[2:])
    with ts.Worker(model, ctx) as worker:
        for size in [(2, 3, 40, 33), (1, 3, 7, 90)][: 1 + (shape[0] != 2)]:
            x = noise(*size)
            assert_allclose(worker.run(x)[0], expected_between_layers(x), atol=1e-5)
            worker.begin(ts.Tensor.from_numpy(ctx, -x))
            steps = 1
            while not worker.step(0.001):
                steps += 1
            assert steps > 10
            assert_allclose(worker.peek_output().numpy(), expected_between_layers(-x), atol=1e-5)
        timed = {model.layers[each.index].type: each for each in worker.profile(ts.Tensor.from_numpy(ctx, x))}
        assert timed["Glsl"].dispatches >= 1 and timed["Glsl"].milliseconds > 0


@pytest.mark.parametrize("seed", range(6))
def test_an_index_out_of_range_reads_the_nearest_element_of_its_own_tensor(ctx, seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(1, 5, 1 + seed % 4).tolist())
    x, far = noise(*shape), [-(2**31), -70000, -1, 0, 1, 3, 64, 70000, 2**31 - 1]
    places = rng.choice(far, (50, len(shape))).astype(np.int32)
    coordinates = ", ".join(f"places(at[1], {axis})" for axis in range(len(shape)))
    body = f"return at[0] == 0 ? x({coordinates}) : x(places(at[1], 0));"

    def layers(x):  # the neighbours in the arena are NaN
        before, middle, after = x * np.nan, x + 1, F.sqrt(-1 - x * x)
        return [before, F.glsl(body, shape=(2, 50), x=middle, places=places), after]

    with ts.Worker(built(layers, shape), ctx) as worker:
        by_axis, flat = worker.run(x)[1]
    assert_array_equal(by_axis, x[tuple(np.clip(places, 0, np.array(shape) - 1).T)] + 1)
    assert_array_equal(flat, x.ravel()[np.clip(places[:, 0], 0, x.size - 1)] + 1)


def test_keywords_of_every_kind_and_of_any_name(ctx):
    body = """// Größe: a comment may hold anything, such as #include "x" or */
        vec2 v = vec2(x(i), input(0));  /* UNROLL */
        float sums[length];
        for (int k = 0; k < length; k++) sums[k] = float(k + x_shape[0]);
        return on ? v.x * v.y + sums[length - 1] + scalar() + empty(2, 1) + float(x(i) < most) : tiny;
    """
    keywords = {"input": [3], "scalar": np.array(0.5), "empty": np.zeros((4, 0)), "most": np.inf}
    model = built(lambda x: F.glsl(body, shape=x.shape, x=x, length=3, on=True, tiny=1e-9, **keywords), (5,))
    assert_allclose(run(ctx, model, noise(5)), 3 * noise(5) + 7 + 0.5 + 1, rtol=1e-6)


def test_a_layer_needs_no_tensor_and_may_have_no_axis_or_another_shape(ctx):
    def layers(x):
        ramp = F.glsl("return float(i);", shape=("n", 2))
        return ramp + F.glsl("return x(x_shape[0] - 1);", shape=(), x=x)

    assert_array_equal(run(ctx, built(layers, ("n",)), np.float32([1, 2, 9])), np.arange(6).reshape(3, 2) + 9)


def test_a_size_without_a_name_is_that_of_the_tensor_whose_shape_was_given(ctx):
    model = built(lambda a, b: F.glsl("return a(i) + b(i);", shape=b.shape, a=a, b=b), (None,), (None,))
    assert run(ctx, model, np.float32([1]), np.float32([1, 2, 3])).tolist() == [2, 3, 4]
    with pytest.raises(ts.InputError, match=r"tensor\.size"):
        built(lambda a, b: F.glsl("return a(i);", shape=[None], a=a, b=b), (None,), (None,))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("float a = 1.0;\n/* two\nlines */\nreturn a * scr(i);", r"Line 4: return a \* scr\(i\);\n.*scr"),
        ("return src(i) + src(1, 2, 3);", r"Line 1: return src\(i\) \+ src\(1, 2, 3\);\n.*[ `']src\("),
        ("float a = 1.0\nreturn a;", r"Line [12]: "),
        ("return \x1b[31m;", r"Line 1: return \\x1b"),
    ],
)
def test_a_mistake_is_reported_with_the_users_own_line(ctx, body, message):
    model = built(lambda x: F.glsl(body, shape=x.shape, src=x), (2, 2))
    with pytest.raises(ts.ModelError, match=rf"GLSL of Glsl node .* does not compile\.\n{message}"):
        run(ctx, model, noise(2, 2))


@pytest.mark.parametrize("log", ["0(5) : error C1503: no b", "ERROR: 0:5: no b", "0:5(8): error: no b"])
def test_each_drivers_log_is_understood(log):
    source = "#version 330" + glsl.users_part("layer", "float f() {", "float a;\nreturn b;")
    assert "Line 2: return b;" in glsl.users_mistake(source, f"0:4(1): warning: unused\n{log}")


@pytest.mark.parametrize(
    ("body", "keywords", "message"),
    [
        ('#include "../README.md"\nreturn 0.0;', {}, "no #include"),
        ("src(i)", {}, "returns a float"),
        ("return 0.0;", {"i": 1}, "cannot be a keyword"),
        ("return 0.0;", {"a; b": 1}, "cannot be a keyword"),
        ("return 0.0;", {"n": 2**40}, "32-bit"),
        ("return 0.0;", {"text": "1.0"}, "Expected a FunctionalTensor"),
        ("return 0.0;", {f"t{n}": [n] for n in range(8)}, "at most 7"),
    ],
)
def test_bad_arguments(body, keywords, message):
    with pytest.raises(ts.InputError, match=message):
        built(lambda: F.glsl(body, shape=(1,), **keywords))


def test_a_file_with_glsl_is_code(ctx, cli, tmp_path):
    body = "// </td><script>\x1b[2J\n  return src(i);"
    model = built(lambda x: F.glsl(body, shape=x.shape, src=x), (4,))
    model.save("own.tensel")
    for source in ("own.tensel", model.to_onnx(), model.to_onnx().SerializeToString()):
        with pytest.raises(ts.ModelError, match="allow_glsl=True"):
            ts.load(source)
    assert "--allow-glsl" in cli("inspect", "own.tensel", "--profile", status=1)
    assert "--allow-glsl" in cli("convert", "own.tensel", "copy.tensel", status=1)
    cli("inspect", "own.tensel", "--profile", "--allow-glsl")
    text = cli("inspect", "own.tensel")
    assert r"// </td><script>\x1b[2J" in text and "  return src(i);" in text
    assert json.loads(cli("inspect", "own.tensel", "--json"))["glsl"] == [{"layer": 0, "source": body}]
    cli("inspect", "own.tensel", "--html", "own.html")
    assert "// &lt;/td&gt;&lt;script&gt;" in (tmp_path / "own.html").read_text(encoding="utf-8")
    with pytest.raises(ts.UnsupportedError, match="backend='gpu'"):
        ts.Worker(model, ctx, backend="cpu")


def with_operators(nodes, opset=13, **constants):
    port = helper.make_tensor_value_info
    graph = helper.make_graph(
        nodes,
        "own",
        [port("x", TensorProto.FLOAT, (1, 3, "h", "w"))],
        [port("y", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid(*o) for o in [("", opset), ("my", 1)]])


def shift(x, offset=None, *, gain=1.0):
    y = F.glsl(SHIFT, shape=x.shape, src=x, gain=gain)
    return y if offset is None else y + offset


OPERATORS = {"my::Shift": shift, "my::Halves": lambda x: (x / 2, -x / 2)}


@pytest.mark.parametrize("opset", [9, 13, 23])
def test_operators_are_built_by_the_users_functions(ctx, tmp_path, opset):
    nodes = [
        helper.make_node("Shift", ["x", "offset"], ["a"], domain="my", gain=3.0),
        helper.make_node("MaxPool", ["a"], ["b"], kernel_shape=[1, 2], strides=[1, 2]),
        helper.make_node("Halves", ["b"], ["", "c"], domain="my"),
        helper.make_node("Shift", ["c", ""], ["y"], domain="my"),
    ]
    proto, x = with_operators(nodes, opset, offset=np.float32(5)), noise(1, 3, 4, 10)
    wanted = shifted(-(3 * shifted(x) + 5).reshape(1, 3, 4, 5, 2).max(-1) / 2)
    with pytest.raises(ts.UnsupportedError, match=r"operators=\{'my::Shift': function\}"):
        ts.load(proto)
    with pytest.raises(ts.UnsupportedError, match="Halves"):
        ts.load(proto, operators={"my::Shift": shift})
    ts.load(proto, operators=OPERATORS).save(tmp_path / "own.tensel")
    assert_allclose(run(ctx, ts.load(tmp_path / "own.tensel", allow_glsl=True), x), wanted, atol=1e-5)
    assert ts.load(proto, operators=OPERATORS, dims={"h": 4, "w": 10}).outputs[0].shape == wanted.shape


def test_operators_in_a_branch_are_built_too_and_hide_no_glsl(ctx):
    def branch(*nodes):
        return helper.make_graph(nodes, "branch", [], [onnx.ValueInfoProto(name=nodes[-1].output[0])])

    twice = branch(*(helper.make_node("Shift", [a], [b], domain="my") for a, b in ("xa", "ab")))
    nodes = [
        helper.make_node("ReduceMax", ["x"], ["top"], keepdims=0),
        helper.make_node("Greater", ["top", "zero"], ["is_lit"]),
        helper.make_node(
            "If",
            ["is_lit"],
            ["y"],
            then_branch=twice,
            else_branch=branch(helper.make_node("Neg", ["x"], ["n"])),
        ),
    ]
    model, x = ts.load(with_operators(nodes, zero=np.float32(0)), operators=OPERATORS), noise(1, 3, 2, 6)
    assert_array_equal(run(ctx, model, x), shifted(shifted(x)))
    with pytest.raises(ts.ModelError, match="allow_glsl"):
        ts.load(model.to_onnx(), operators=OPERATORS)


def test_a_functions_own_error_reaches_the_user(ctx):
    proto = with_operators([helper.make_node("Shift", ["x"], ["y"], "mover", domain="my", speed=2)])
    with pytest.raises(TypeError, match=r"(?s)speed.*Shift node 'mover'"):
        ts.load(proto, operators=OPERATORS)
    with pytest.raises(ts.InputError, match="gave 0"):
        ts.load(proto, operators={"my::Shift": lambda x, speed: ()})
    with pytest.raises(ts.InputError, match="domain::Name"):
        ts.load(proto, operators=[shift])
    typo = ts.load(proto, operators={"my::Shift": lambda x, speed: F.glsl("return z;", shape=x.shape)})
    with pytest.raises(ts.ModelError, match=r"Shift node 'mover' does not compile"):
        run(ctx, typo, noise(1, 3, 2, 2))
