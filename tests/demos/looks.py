"""What the tests look for in drawn frames. Pictures are RGB, top row first."""

import re
from pathlib import Path

import cv2
import numpy as np

ROOT = Path(__file__).resolve().parents[2]
DEMOS = ROOT / "demos"

# In the clip, the person stands still: a patterned sweater before a wall with posters.
SWEATER = np.s_[330:440, 260:340]
POSTER = np.s_[120:400, 0:110]
FACE = (300, 130)


def read(path):
    return cv2.imread(str(path))[..., ::-1]


def snippets(page, language="python"):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def snippet(page, language="python"):
    return snippets(page, language)[0]


def steepest(pixels):
    """The largest step between two neighbours in a row."""
    return np.abs(np.diff(pixels.astype(int), axis=1)).max()


def near(pixels, color, tolerance=12):
    return (np.abs(pixels.astype(int) - color) <= tolerance).all(axis=2)


def centre(mask):
    """The (x, y) of the middle of the box around what is set."""
    rows, columns = np.nonzero(mask)
    return np.array([columns.min() + columns.max(), rows.min() + rows.max()]) / 2


def check_blurred_room(drawn, camera):
    assert steepest(camera[POSTER]) > 30
    assert steepest(drawn[POSTER]) < 8
    assert np.abs(drawn[POSTER].mean(axis=(0, 1)) - camera[POSTER].mean(axis=(0, 1))).max() < 20
    assert cv2.PSNR(drawn[SWEATER], camera[SWEATER]) > 35
