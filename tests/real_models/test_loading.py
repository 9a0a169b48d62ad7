import numpy as np
import onnx
import pytest

import tensel as ts
from tests.support.oracle import run_onnxruntime
from tests.support.samples import model_entries, model_input, shared_file


def load(entry):
    return ts.load(shared_file(f"models/{entry['file']}"))


@pytest.mark.parametrize("entry", model_entries(".onnx", slow=["style_mosaic.onnx"]))
def test_optimising_keeps_the_results(entry):
    model = load(entry)
    onnx.checker.check_model(model.to_onnx(), full_check=True)
    feeds = {model.inputs[0].name: model_input(entry, "astronaut.png")}
    expected = run_onnxruntime(shared_file(f"models/{entry['file']}"), feeds)
    for info, result, wanted in zip(
        model.outputs, run_onnxruntime(model.to_onnx(), feeds), expected, strict=True
    ):
        assert (
            np.abs(result - wanted).max()
            <= (1e-3 if wanted.dtype == np.float16 else 1e-4) * np.abs(wanted).max()
        )
        assert all(
            size == real for size, real in zip(info.shape, wanted.shape, strict=True) if isinstance(size, int)
        )


@pytest.mark.parametrize("entry", model_entries())
def test_saving_keeps_every_bit_and_quantising_shrinks(entry, tmp_path):
    model, path = load(entry), tmp_path / "m.tensel"
    model.save(path)
    again = ts.load(path)
    assert again.to_onnx() == model.to_onnx()
    assert (again.inputs, again.outputs, again._header.labels) == (
        model.inputs,
        model.outputs,
        model._header.labels,
    )
    full = path.stat().st_size
    if sum(4 * np.prod(info.shape) for info in model.constants if info.dtype == np.float32) > 1_000_000:
        for kind, ratio in (("float16", 0.55), ("uint8", 0.32)):
            model.save(path, kind)
            assert path.stat().st_size <= ratio * full


@pytest.mark.parametrize(
    "entry", model_entries("mobilenet_v1_025.tflite") + model_entries("squeezenet_fp16.onnx")
)
@pytest.mark.parametrize("kind", ["float16", "uint8"])
def test_a_quantised_classifier_keeps_its_top_class(entry, kind, tmp_path):
    model = load(entry)
    model.save(tmp_path / "m.tensel", kind)
    exact, rounded = model.to_onnx(), ts.load(tmp_path / "m.tensel").to_onnx()
    for photo in ("grace_hopper.jpg", "chelsea.png", "coffee.png"):
        feeds = {model.inputs[0].name: model_input(entry, photo)}
        assert run_onnxruntime(rounded, feeds)[0].argmax() == run_onnxruntime(exact, feeds)[0].argmax()


def test_the_labels_inside_a_litert_file():
    labels = ts.load(shared_file("models/mobilenet_v1_025.tflite"))._header.labels
    assert (len(labels), labels[0], labels[2]) == (1001, "background", "goldfish")


def test_a_dynamic_detector():
    path = shared_file("models/yunet_s_dynamic.onnx")
    assert ts.load(path, dims={"height": 256, "width": 320}).outputs[0].shape == ("batch", 1280, 1)
    with pytest.raises(ts.InputError, match="Add node"):
        ts.load(path, dims={"height": 240, "width": 320})
