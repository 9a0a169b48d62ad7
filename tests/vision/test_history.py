"""What a task remembers between frames, and which frames it takes for new."""

import threading

import cv2
import numpy as np
import pytest

import tensel as ts
from tensel import vision
from tensel._runtime.budget.allowance import Allowance
from tensel.vision._stages.smoothing import Smoother
from tests.vision import toys
from tests.vision.loops import PATCH, every_task, finished, next_result, values

SMOOTHED = {
    "detector": lambda ctx: vision.FaceDetector(ctx, toys.blaze(), smoothing=0.8),
    "segmenter": lambda ctx: vision.PersonSegmenter(ctx, toys.selfie(), smoothing=0.8),
    "landmarks": lambda ctx: vision.FaceLandmarks(
        ctx, toys.landmarks(468), detector=toys.blaze(), smoothing=0.8
    ),
}


def with_pixel(ctx, value, at=(50, 50)):
    picture = toys.scene((64, 64), PATCH) / np.float32(255)
    picture[at] = value
    return ts.texture_from_image(ctx, picture)


@every_task
@pytest.mark.parametrize("value", [np.inf, -np.inf, np.nan])
@pytest.mark.filterwarnings("ignore:The picture is RGB32F")
def test_a_pixel_that_is_not_finite_is_read_as_black(ctx, make, value):
    block = np.s_[48:56, 48:56]  # whole pixels of every toy's input
    with make(ctx) as task:
        assert values(task(with_pixel(ctx, value, block))) == values(task(with_pixel(ctx, 0, block)))


@pytest.mark.parametrize("make", SMOOTHED.values(), ids=SMOOTHED)
def test_a_network_that_overflows_spoils_only_its_own_result(ctx, make):
    clean, huge = with_pixel(ctx, 90 / 255), with_pixel(ctx, (3e38, -3e38, 0), np.s_[:])
    with make(ctx) as task:
        expected = values(task(clean))
        task(huge, follow=True)
        for _ in range(3):
            result = task(clean, follow=True)
        if isinstance(result, list):
            np.testing.assert_allclose(result.boxes, [box for _, box in expected], atol=1e-3)
        else:
            assert values(result) == expected


def test_a_mask_of_nans_is_not_remembered(ctx):
    graph, x = toys.start((32, 32))
    ratio = vision.Family("ratio", lambda network, outputs: vision.Planes(outputs[0][0], "probabilities"))
    model = graph.compile(x[:, :1] / (x[:, 1:2] + x[:, :1]))
    grey, black = (ts.texture_from_image(ctx, np.full((32, 32, 3), v, np.uint8)) for v in (90, 0))
    with vision.PersonSegmenter(ctx, model, family=ratio, smoothing=0.9) as task:
        task(black)
        assert np.abs(ts.image_from_texture(task(grey, follow=True).mask) - 127.5).max() < 1


def test_every_new_camera_is_inferred_although_its_address_is_reused(ctx, tmp_path):
    with vision.FaceDetector(ctx, toys.blaze()) as task:
        for x in range(0, 60, 4):
            cv2.imwrite(str(tmp_path / "slide.png"), toys.scene((64, 64), (x, 24, x + 4, 28))[..., ::-1])
            with ts.Camera(ctx, tmp_path / "slide.png") as camera:
                camera.update()
                assert next_result(task, camera)[0].points[2, 0] == pytest.approx(x + 2)
            del camera


def test_the_black_stand_in_is_not_the_first_frame_but_a_peeked_frame_is(ctx, tmp_path):
    plugged = threading.Event()

    class Webcam:
        def isOpened(self):
            return plugged.wait()

        def read(self):
            return True, toys.scene((64, 64), PATCH)[..., ::-1].copy()

        def release(self):
            pass

    cv2.imwrite(str(tmp_path / "still.png"), toys.scene((64, 64)))
    with vision.FaceDetector(ctx, toys.blaze()) as task:
        with ts.Camera(ctx, Webcam, required=False, timeout=30) as camera:
            assert next_result(task, camera) == []
            plugged.set()
            camera.step()
            assert len(next_result(task, camera)) == 1
        with ts.Camera(ctx, tmp_path / "still.png") as camera:
            next_result(task, camera)
            assert camera.update() and not any(task.update(camera, 50) for _ in range(5))


@pytest.mark.parametrize("seed", range(3))
def test_each_of_many_boxes_is_smoothed_towards_its_own_earlier_self(seed):
    random, smoother = np.random.default_rng(seed), Smoother(0.5)
    corners = np.array([(x, y) for x in range(0, 400, 20) for y in range(0, 300, 20)], float)

    def items(corners):
        return [vision.Detection((x, y, x + 10, y + 10), 1, 0, "", np.zeros((0, 2))) for x, y in corners]

    finished(smoother.steady(items(corners)))
    order, moves = random.permutation(len(corners)), random.uniform(-1, 1, corners.shape)
    found = np.array([item.box[:2] for item in finished(smoother.steady(items(corners[order] + moves)))])
    kept = 0.5 / (1 + (np.abs(moves).mean(axis=1, keepdims=True) / 10 / 0.1) ** 2)
    np.testing.assert_allclose(found, corners[order] + (1 - kept) * moves, atol=1e-6)


def test_the_hosts_work_on_many_boxes_is_charged_in_pieces(ctx, monkeypatch):
    picture = ts.texture_from_image(ctx, toys.scene((64, 64), (0, 0, 64, 64)))
    made, largest = [0], [0]
    build, compute = vision.Detection.__init__, Allowance.compute

    def counted(self, cost, action):
        made[0] = 0
        fits = compute(self, cost, action)
        largest[0] = max(largest[0], made[0])
        return fits

    def counting(*arguments, **options):
        made[0] += 1
        build(*arguments, **options)

    with vision.FaceDetector(ctx, toys.blaze(), max_results=1000, max_overlap=1, smoothing=0.5) as task:
        task(picture)
        monkeypatch.setattr(Allowance, "compute", counted)
        monkeypatch.setattr(vision.Detection, "__init__", counting)
        assert len(next_result(task, picture)) == 256 and 0 < largest[0] <= 64
