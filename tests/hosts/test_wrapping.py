"""`wrap` on the objects of real hosts that the recipes do not use."""

import subprocess
from pathlib import Path

import pytest

from tests.hosts.test_recipes import PYTHON, require_in_host


@pytest.mark.slow
@pytest.mark.parametrize("module", ["pyglet", "arcade", "PySide6", "panda3d", "pyray"])
def test_a_host_reads_what_was_drawn_into_its_objects(display, module):
    require_in_host(module)
    command = [PYTHON, Path(__file__).with_name("wrapping_app.py"), module]
    result = subprocess.run(command, env=display, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stdout + result.stderr
