"""After `prepare`, neither tensel nor the driver compiles."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import tensel as ts
from tensel import vision
from tests.support.samples import ROOT
from tests.vision import toys
from tests.vision.loops import PATCH, TASKS, next_result

SIZE = (72, 56)
USUAL = ["3f1", "4f1", "4f2", "3f4", "srgb", "grey", "framebuffer"]


def picture_in(ctx, kind):
    pixels = toys.scene(SIZE, PATCH)
    if kind == "grey":
        return ts.texture_from_image(ctx, pixels[..., 0])
    if kind in ("framebuffer", "multisampled"):
        picture = ctx.framebuffer(ctx.renderbuffer(SIZE, samples=4 * (kind == "multisampled")))
        picture.clear(1, 0, 0, 1)
        return picture
    if kind == "top first":
        return ts.wrap(
            ctx, ctx.texture(SIZE, 4, np.dstack([pixels, pixels[..., 0]]).tobytes()), top_first=True
        )
    if kind in ("array", "surface"):
        return pixels if kind == "array" else ts.surface_from_texture(ts.texture_from_image(ctx, pixels))
    if kind == "srgb":
        return ts.texture_from_image(ctx, pixels, out=ctx.texture(SIZE, 4, internal_format=0x8C43))
    return ts.texture_from_image(ctx, pixels, out=ctx.texture(SIZE, int(kind[0]), dtype=kind[1:]))


def compiled():
    """Mesa writes a file into its cache for each shader, and llvmpipe one for each variant of it."""
    folder = Path(os.environ["MESA_SHADER_CACHE_DIR"])
    while True:
        seen = set(folder.rglob("*"))
        time.sleep(0.15)  # it writes on a thread
        if seen == set(folder.rglob("*")):
            return sum(path.is_file() for path in seen)


def frames_compile_nothing(names, like, kinds):
    ctx = ts.create_context()
    pictures, target = [picture_in(ctx, kind) for kind in kinds], ctx.simple_framebuffer((80, 60))
    target.clear(0, 0, 1, 1)
    worker = ts.Worker(toys.negative(), ctx)
    worker.prepare()  # before any conversion has run
    before, like = compiled(), pictures[0] if like == "picture" else SIZE
    tasks, overlay = [TASKS[name](ctx).prepare(like) for name in names], vision.Overlay(ctx, target)
    assert overlay.prepare(like) is overlay
    assert (np.frombuffer(target.read(), np.uint8).reshape(-1, 3) == (0, 0, 255)).all()
    prepared = compiled()
    assert prepared > before, "the cache does not show what is compiled"
    for kind, picture in zip(kinds, pictures, strict=True):
        worker.run(np.zeros((1, 3, 32, 32), np.float32))
        for task in tasks:
            for budget_ms in (1000, 1e-6):
                result = next_result(task, picture, budget_ms)
            overlay.picture(picture)
            overlay.draw(result)
            if isinstance(result, vision.Segmentation):
                overlay.mask(result, picture)
                for replace in (None, (0, 1, 0), (0, 1, 0, 0.5), picture):
                    overlay.background(picture, result, replace=replace)
                overlay.background(picture, None)
            ctx.finish()
        assert compiled() == prepared, kind


@pytest.mark.skipif(sys.platform != "linux", reason="counts the files of Mesa's shader cache")
@pytest.mark.parametrize(
    ("names", "like", "kinds"),
    [
        (["detector", "segmenter", "moving filter"], "size", USUAL),
        pytest.param(list(TASKS), "size", USUAL, marks=pytest.mark.slow),
        pytest.param(list(TASKS), "size", ["top first", "array", "surface"], marks=pytest.mark.slow),
        *(
            pytest.param(list(TASKS), "picture", [kind], marks=pytest.mark.slow)
            for kind in ("multisampled", "4nu2", "3f2")
        ),
    ],
)
def test_frames_of_any_format_compile_nothing_on_a_cold_cache(tmp_path, names, like, kinds):
    call = f"frames_compile_nothing({names}, {like!r}, {kinds})"
    settings = {"MESA_SHADER_CACHE_DIR": str(tmp_path), "MESA_SHADER_CACHE_DISABLE": "false"}
    script = f"from tests.vision.test_prepare import frames_compile_nothing; {call}"
    subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, env=os.environ | settings, check=True, timeout=300
    )
