import itertools
import threading
import time

import numpy as np
import pytest

import tensel as ts
from tests.support.videos import number_of, picture
from tests.support.waiting import until


def shown(camera):
    return ts.image_from_texture(camera.texture)


@pytest.mark.parametrize("seed", range(8))
def test_arrays_of_any_kind_come_out_as_rgb(ctx, seed):
    rng, mirror = np.random.default_rng(seed), seed % 2
    arrays, expected = [], []
    for channels, white in itertools.product((1, 3, 4), (np.uint8(255), np.uint16(65535), 1.0)):
        pixels = rng.integers(0, 256, (*rng.integers(1, 20, 2), channels), np.uint8)
        array = pixels * (white // 255) if white > 1 else pixels / 255
        arrays.append(np.asfortranarray(array[..., 0] if channels == 1 else array))
        expected.append(pixels[:, :: -1 if mirror else 1, [0, 0, 0] if channels == 1 else [0, 1, 2]])
    with ts.Camera(ctx, arrays, mirror=mirror) as camera:
        assert camera.frame_count == 9
        for each in expected:
            assert camera.step()
            np.testing.assert_array_equal(shown(camera), each)
        assert not camera.step()
        assert (camera.status, camera.message, camera.dropped) == ("ended", "", 0)


def test_one_array_is_a_picture_and_a_stack_is_a_video(ctx):
    with ts.Camera(ctx, picture(3)) as camera:
        assert camera.status == "still"
        np.testing.assert_array_equal(shown(camera), picture(3))
    for stack in np.stack([picture(0), picture(1)]), np.stack([picture(0), picture(1)])[..., 0]:
        with ts.Camera(ctx, stack, loop=True) as camera:
            assert [number_of(shown(camera)) for _ in range(5) if camera.step()] == [0, 1, 0, 1, 0]


def test_a_grabber_is_live_on_one_thread_and_closed_at_release(ctx):
    gate, threads, array = threading.Semaphore(0), [], picture(0)

    def grabber():
        try:
            for number in itertools.count():
                threads.append(threading.current_thread())
                array[:] = picture(number)
                yield array
                array[:] = 0
                gate.acquire(timeout=20)
        finally:
            threads.append("closed")

    with ts.Camera(ctx, grabber()) as camera:
        assert camera.update() and not camera.update()  # the grabber is blocked meanwhile
        gate.release(3)
        until(lambda: camera.dropped == 2 and not array.any())
        assert camera.update() and number_of(shown(camera)) == camera.frame_number == 3
    gate.release()
    until(lambda: "closed" in threads)
    assert len(set(threads) - {"closed", threading.current_thread()}) == len(set(threads)) - 1 == 1


@pytest.mark.parametrize(("source", "fps"), [(itertools.repeat, None), (lambda array: [array] * 99, 40)])
def test_arrays_that_are_ready_at_once_are_paced(ctx, source, fps):
    started = time.perf_counter()
    with ts.Camera(ctx, source(picture(0)), fps=fps) as camera:
        until(lambda: camera.update() and camera.frame_number >= 6)
        assert camera.frame_number <= (time.perf_counter() - started) * (fps or 60)


def test_a_stepped_generator_loses_nothing_and_cannot_loop(ctx):
    with ts.Camera(ctx, map(picture, range(9)), stepped=True, loop=True) as camera:
        assert [number_of(shown(camera)) for _ in iter(camera.step, False)] == [*range(9)]


def test_a_late_failure_ends_it_and_is_named(ctx, caplog):
    def grabber():
        yield picture(5)
        raise OSError("the screen is locked")

    with ts.Camera(ctx, grabber()) as camera:
        assert camera.step() and not camera.step()
        assert (camera.status, number_of(shown(camera))) == ("ended", 5)
        assert "frame 1. OSError: the screen is locked" in camera.message
        assert caplog.messages == [camera.message]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([], "empty"),
        ([np.zeros((4, 4, 7), np.uint8)], "1 to 4 channels"),
        ([np.zeros((4, 4, 3), int)], "astype"),
        (["a.png"], "got str"),
        (b"clip.mp4", "iterable of arrays"),
    ],
)
def test_what_holds_no_picture_is_refused(ctx, source, message):
    with pytest.raises(ts.InputError, match=message):
        ts.Camera(ctx, source)
