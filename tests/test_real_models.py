import numpy as np
import pytest

import tensel as ts
from tests.oracle import run_onnxruntime
from tests.samples import model_entries, model_input, shared_file


@pytest.mark.parametrize("entry", [p for p in model_entries(".onnx") if "qdq" not in (p.id or "")])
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
