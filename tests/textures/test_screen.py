import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize(("library", "samples"), [("glfw", 4), ("pygame", 0)])
def test_the_window_is_a_source_and_a_target_also_after_resizing(library, samples):
    command = [sys.executable, "-m", "tests.textures.screen_app", library, str(samples)]
    if shutil.which("xvfb-run"):
        command = ["xvfb-run", "-a", *command]
    elif sys.platform != "win32" and not os.environ.get("DISPLAY"):
        pytest.skip("needs a display or Xvfb")
    result = subprocess.run(
        command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=120
    )
    assert result.returncode == 0, result.stdout + result.stderr
