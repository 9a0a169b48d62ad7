import numpy as np
import pytest

import tensel as ts
from tests.support.oracle import run_onnxruntime
from tests.support.samples import model_entries, model_input, shared_file


@pytest.mark.parametrize(
    "entry", [p for p in model_entries(".onnx", slow=["style_mosaic.onnx"]) if "qdq" not in (p.id or "")]
)
def test_float_models_match_onnxruntime(ctx, entry):
    path = shared_file(f"models/{entry['file']}")
    tolerance = 1e-2 if entry["inputs"][0]["dtype"] == "float16" else 1e-3
    with ts.Worker(ts.load(path), ctx) as worker:
        for photo in ("astronaut.png", None):
            feeds = {entry["inputs"][0]["name"]: model_input(entry, photo)}
            for result, expected in zip(worker.run(feeds), run_onnxruntime(path, feeds), strict=True):
                assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
                error = np.abs(result.astype(np.float64) - expected).max()
                assert error <= tolerance * np.abs(expected).max()


@pytest.mark.slow
@pytest.mark.parametrize("entry", model_entries())
def test_a_saved_model_gives_the_same_bits(ctx, entry, tmp_path):
    shapes = dict.fromkeys(entry["test_shapes"], (1, 3, 96, 56)) if "style" in entry["file"] else None
    model = ts.load(shared_file(f"models/{entry['file']}"), shapes=shapes)
    model.save(tmp_path / "m.tensel")
    x = model_input({**entry, "test_shapes": shapes or entry["test_shapes"]}, "astronaut.png")
    with ts.Worker(model, ctx) as first, ts.Worker(ts.load(tmp_path / "m.tensel"), ctx) as second:
        for result, expected in zip(second.run(x), first.run(x), strict=True):
            assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
            assert result.tobytes() == expected.tobytes()
