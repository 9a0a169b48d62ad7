import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="the fuzzer's caps need Linux")
def test_damaged_files_give_a_model_or_a_tensel_error():
    command = [sys.executable, "-m", "tests.model.fuzz", "--count", "1500"]
    result = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    for name in ("onnx", "tflite", "tensel"):
        assert f"{name} loaded" in result.stdout
        assert f"{name} refused" in result.stdout
