from functools import partial

import pytest

from tests.functional.harness import run_checked, run_gpu


@pytest.fixture(params=["onnxruntime", "gpu"])
def run(request):
    """`run(model, arrays)`: through ONNX's full checker and onnxruntime, or on the GPU."""
    return partial(run_gpu, ctx=request.getfixturevalue("ctx")) if request.param == "gpu" else run_checked
