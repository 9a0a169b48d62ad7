"""Real models and photos from ../shared, or else from the folder that `tensel models get` fills.

A test that asks for a missing one is skipped, by name.
"""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.support.user_folders import INSTALLED_MODELS, PUBLISHED

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"


def shared_file(relative):
    path = SHARED / relative
    if path.exists():
        return path
    if path.parent.name in ("models", "task-models") and (INSTALLED_MODELS / path.name).is_file():
        return INSTALLED_MODELS / path.name
    commands = [f", or `tensel models get {name}`" for name, m in PUBLISHED.items() if m.file == path.name]
    pytest.skip(f"needs ../shared/{relative}{''.join(commands)}")


def task_model(name):
    return shared_file(f"task-models/{name}")


def model_entries(suffix="", slow=(), quick=None):
    """pytest parameters, one for each manifest entry whose file name ends in `suffix`.

    The files in `slow` are marked so or, given `quick`, all but those.
    """
    manifest = SHARED / "models" / "manifest.json"
    if not manifest.exists():
        return [pytest.param(None, marks=pytest.mark.skip(reason="needs ../shared/models"))]
    entries = json.loads(manifest.read_text(encoding="utf-8"))
    if quick is not None:
        slow = {entry["file"] for entry in entries} - set(quick)
    return [
        pytest.param(entry, id=entry["file"], marks=[pytest.mark.slow] * (entry["file"] in slow))
        for entry in entries
        if entry["file"].endswith(suffix)
    ]


def model_input(entry, photo=None, seed=0):
    """The model's one input: a photo stretched to fit, or seeded noise, in its range, order and layout."""
    import cv2

    (shape,) = entry["test_shapes"].values()
    channels_first = entry["layout"] == "NCHW"
    height, width = shape[2:] if channels_first else shape[1:3]
    if photo is None:
        pixels = np.random.default_rng(seed).random((height, width, shape[1 if channels_first else 3]))
    else:
        image = cv2.resize(cv2.imread(str(shared_file(f"media/{photo}"))), (width, height))
        code = {"RGB": cv2.COLOR_BGR2RGB, "gray": cv2.COLOR_BGR2GRAY}.get(entry["channel_order"])
        pixels = (image if code is None else cv2.cvtColor(image, code)).reshape(height, width, -1) / 255
    low, high = entry["input_range"]
    values = low + pixels * (high - low)
    dtype = np.dtype(entry["inputs"][0]["dtype"])
    values = values if dtype.kind == "f" else np.rint(values)
    return np.ascontiguousarray((values.transpose(2, 0, 1) if channels_first else values)[None], dtype)
