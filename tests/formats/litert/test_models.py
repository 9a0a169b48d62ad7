"""Real models against LiteRT's interpreter."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import OpResolverType

import tensel as ts
from tests.formats.litert.builder import as_onnx, interpret, interpreter
from tests.support.samples import model_entries, model_input, shared_file

every_model = pytest.mark.parametrize("entry", model_entries(".tflite"))
LARGE = ("ssd_mobilenet_v1_uint8.tflite", "face_detection_full_range_sparse.tflite", "deeplabv3_257.tflite")
PHOTOS = ("astronaut.png", "chelsea.png", "coffee.png")


def read(entry):
    return shared_file(f"models/{entry['file']}").read_bytes()


def overlap(first, second):
    shared = np.prod(np.maximum(np.minimum(first[2:], second[2:]) - np.maximum(first[:2], second[:2]), 0))
    return shared / (np.prod(first[2:] - first[:2]) + np.prod(second[2:] - second[:2]) - shared)


def assert_finds(found, wanted, threshold=0.5):
    """Each confident detection in `wanted` is among those `found`."""
    (boxes,), (classes,), (scores,), _ = wanted
    assert scores[0] > threshold
    for box, label in zip(boxes[scores > threshold], classes[scores > threshold], strict=True):
        assert max((overlap(box, other) for other in found[0][found[1] == label]), default=0) >= 0.9


@pytest.mark.parametrize("entry", model_entries(".tflite", slow=LARGE))
def test_outputs_match(run, entry):
    data = read(entry)
    quantised = entry["inputs"][0]["dtype"] != "float32"
    for photo in PHOTOS if quantised else (PHOTOS[0], None):
        feeds = [model_input(entry, photo)]
        got, expected = run(data, feeds), interpret(data, feeds, OpResolverType.AUTO)
        assert [(x.shape, x.dtype) for x in got] == [(x.shape, x.dtype) for x in expected]
        if not quantised:
            for ours, theirs in zip(got, expected, strict=True):
                assert np.abs(ours - theirs).max() <= 1e-3 * np.abs(theirs).max()
        elif len(expected) == 1:
            assert got[0].argmax() == expected[0].argmax()
        else:
            assert_finds(got, expected)
            assert_finds(expected, got)


@every_model
def test_inputs_and_outputs_are_those_of_the_interpreter(entry):
    model, runner = ts.load(read(entry)), interpreter(read(entry), OpResolverType.AUTO)
    runner.allocate_tensors()
    for ours, theirs in (
        (model.inputs, runner.get_input_details()),
        (model.outputs, runner.get_output_details()),
    ):
        assert [(x.name, x.dtype, [-1 if size is None else size for size in x.shape]) for x in ours] == [
            (x["name"], x["dtype"], list(x["shape_signature"])) for x in theirs
        ]


@every_model
def test_no_transpose_between_convolutions(entry):
    after_convolution, after_transpose = set(), set()
    for node in as_onnx(read(entry)).graph.node:
        is_convolution = node.op_type.startswith("Conv")
        assert not (is_convolution and after_transpose.intersection(node.input))
        follows = bool(after_convolution.intersection(node.input))
        if is_convolution or follows:
            after_convolution.update(node.output)
        if (follows and node.op_type == "Transpose") or after_transpose.intersection(node.input):
            after_transpose.update(node.output)
