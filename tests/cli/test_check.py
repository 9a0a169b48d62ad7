import sys

import numpy as np
import onnx
import pytest
from onnx.helper import make_node as node

from tensel._base import glsl
from tests.support.oracle import make_model, noise


def save(*more):
    rng = np.random.default_rng(0)
    nodes = [
        node("Conv", ["x", "w"], ["c"], "stem"),
        node("Relu", ["c"], ["r"], "act"),
        node("MaxPool", ["r"], ["p"], "shrink\x1b[2J", kernel_shape=[2, 2], strides=[2, 2]),
        node("Softmax", ["p"], ["s"], axis=1),
        *more,
    ]
    feeds = {"x": noise(rng, 1, 4, 4, 4)}
    onnx.save(make_model(nodes, feeds, nodes[-1].output, {"w": noise(rng, 4, 4, 1, 1)}), "m.onnx")


@pytest.fixture
def spoil(monkeypatch):
    """Changes the text of one shader, as a faulty driver might."""

    def change(shader, old, new, assemble=glsl.assemble):
        def spoilt(name, *arguments, **options):
            source = assemble(name, *arguments, **options)
            return source.replace(old, new) if name == f"kernels/{shader}" else source

        monkeypatch.setattr(glsl, "assemble", spoilt)

    return change


@pytest.mark.parametrize("precision", ["float32", "float16"])
def test_a_sound_driver_passes(cli, precision):
    save()
    output = cli("check", "m.onnx", "--precision", precision)
    assert "4 of 4 layers match" in output and "The whole model, fused, matches within" in output


def test_a_wrong_kernel_is_named_with_what_a_report_needs(cli, ctx, spoil):
    save()
    spoil("pool.comp", "emit(without_spare_lanes(total", "emit(without_spare_lanes(1.01 * total")
    output = cli("check", "m.onnx", status=1)
    assert "The first that differs from onnxruntime is layer 2, MaxPool node 'shrink\\x1b[2J'." in output
    needed = ("kernel_shape=[2, 2]", "float32 1 x 4 x 4 x 4", "where onnxruntime has", "pool", "moderngl")
    assert all(text in output for text in (*needed, ctx.info["GL_RENDERER"])) and "\x1b" not in output


def test_a_fault_that_only_fusion_reaches_is_found(cli, spoil):
    save(node("Floor", ["s"], ["f"]), node("Add", ["f", "s"], ["y"]))
    spoil("conv.comp", "return finish_of(value)", "return 2.0 * finish_of(value)")
    output = cli("check", "m.onnx", status=1)
    assert "6 of 6 layers match" in output and "from layer 1, Relu node 'act' on" in output


@pytest.mark.parametrize(
    "opening",
    [
        [node("Cast", ["x"], ["in"], to=1)],
        [node("Cast", ["x"], ["f"], to=1), node("Sqrt", ["f"], ["root"]), node("Floor", ["root"], ["in"])],
    ],
    ids=["cast", "rounding"],
)
def test_a_fault_in_fusion_is_found_after_a_cast_or_a_rounding(cli, spoil, opening):
    nodes = [*opening, node("Conv", ["in", "w"], ["c"]), node("Relu", ["c"], ["y"], "act")]
    weights = {"w": noise(np.random.default_rng(0), 4, 4, 1, 1)}
    onnx.save(make_model(nodes, {"x": np.zeros((1, 4, 4, 4), np.uint8)}, ["y"], weights), "m.onnx")
    assert "fused, matches" in cli("check", "m.onnx")
    spoil("conv.comp", "return finish_of(value)", "return 2.0 * finish_of(value)")
    assert "Relu node 'act' on" in cli("check", "m.onnx", status=1)


def test_a_shader_that_the_driver_refuses_is_a_finding(cli, spoil):
    save()
    spoil("normalise.comp", "void main()", "void main(")
    output = cli("check", "m.onnx", status=1)
    assert "layer 3, Softmax" in output and "could not compile" in output


def test_the_rounding_of_results_near_zero_is_no_fault(cli):
    save(
        node("Constant", [], ["k"], value_float=15.0),
        node("Sub", ["s", "k"], ["low"]),
        node("Sigmoid", ["low"], ["y"]),
    )
    assert "fused, matches" in cli("check", "m.onnx")


def test_random_layers_are_no_fault(cli):
    save(node("RandomUniformLike", ["s"], ["y"]))
    output = cli("check", "m.onnx")
    assert "Skipped layer 4" in output and "matches before layer 4" in output


def test_inputs_from_a_file_set_dynamic_sizes(cli):
    save()
    proto = onnx.load("m.onnx")
    proto.graph.input[0].type.tensor_type.shape.dim[2].dim_param = "height"
    onnx.save(proto, "m.onnx")
    np.savez("right.npz", x=np.ones((1, 4, 6, 4)))
    np.savez("wrong.npz", image=np.ones((1, 4, 6, 4)))
    assert "--dim or --shape" in cli("check", "m.onnx", status=1)
    assert "4 of 4 layers match" in cli("check", "m.onnx", "--inputs", "right.npz")
    assert "'image'" in cli("check", "m.onnx", "--inputs", "wrong.npz", status=1)
    assert "not an .npz file" in cli("check", "m.onnx", "--inputs", "m.onnx", status=1)


def test_without_onnxruntime_it_says_what_to_install(cli, monkeypatch):
    save()
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert "pip install onnxruntime" in cli("check", "m.onnx", status=1)
