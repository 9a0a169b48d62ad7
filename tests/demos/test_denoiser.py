import runpy

import cv2
import numpy as np
import pytest

import tensel as ts
import tensel.functional as F
from tests.demos.looks import DEMOS

DEMO = runpy.run_path(str(DEMOS / "denoiser.py"))
SIZE = (128, 72)


def light(texture):
    return ts.image_from_texture(texture)[..., :3].astype(np.float32)


def test_it_nears_a_clean_render_of_a_moving_scene_and_needs_its_velocity_and_state(ctx):
    scene, denoiser = DEMO["Scene"](ctx, SIZE), DEMO["Denoiser"](ctx, SIZE)

    def denoised(velocity, frames):
        denoiser.worker.reset_state()
        for frame in frames:
            scene.draw(frame, frame / 30)
            denoiser.update(scene.color, scene.normals, scene.depth, velocity)
        return light(denoiser.picture)

    unmoved = denoised(ctx.texture((1, 1), 2, bytes(2)), range(16))
    alone, whole = denoised(scene.velocity, [15]), denoised(scene.velocity, range(16))
    noisy = light(scene.color)
    scene.draw(99, 15 / 30, samples=256)
    clean = light(scene.color)
    assert clean.max() > 1.5  # not clamped on the way
    noisy, alone, unmoved, whole = (cv2.PSNR(each, clean, 1) for each in (noisy, alone, unmoved, whole))
    assert whole > noisy + 9
    assert whole > max(alone, unmoved) + 3


def test_its_glsl_layer_matches_opencv(ctx):
    random = np.random.default_rng(0)
    state, moves = random.random((1, 2, 9, 12), np.float32), random.integers(-16, 17, (2, 9, 12)) / 8
    graph = ts.FunctionalGraph()
    x = graph.add_input("float32", state.shape)
    velocity = np.float32([[moves[0] / 12, -moves[1] / 9]])
    model = graph.compile(F.glsl(DEMO["REPROJECT"], shape=x.shape, state=x, velocity=velocity))
    with ts.Worker(model, ctx) as worker:
        (moved,) = worker.run(state)
    across, down = np.float32(np.mgrid[:9, :12][::-1] - moves)
    expected = cv2.remap(state[0, 1], across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    outside = np.maximum(np.abs(across - 5.5) - 6, np.abs(down - 4) - 4.5)
    np.testing.assert_allclose(moved[0, 1][outside < 0], expected[outside < 0], atol=1e-5)
    assert (outside > 0).any()
    assert not moved[0, 1][outside > 0].any()


@pytest.mark.slow
def test_in_a_window_the_right_half_is_smooth(in_window):
    drawn = in_window(DEMOS / "denoiser.py", "--size", 320, 180, "--frames", 16)["last"]
    grain = np.abs(drawn.astype(int) - cv2.medianBlur(np.ascontiguousarray(drawn), 3))
    assert grain[:, 162:].mean() < grain[:, :158].mean() / 3
