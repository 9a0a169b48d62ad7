import sys
import threading

import cv2
import numpy as np
import pytest

import tensel as ts
from tensel._base import profile
from tensel._gl.device import Device
from tests.support import virtual_camera
from tests.support.waiting import until


@pytest.fixture
def opened(monkeypatch):
    return virtual_camera.register(monkeypatch)


def sent(ctx, opened, picture, size):
    with ts.VirtualCamera(ctx, size) as webcam:
        webcam.write(picture)
    (frame,) = opened[-1].frames
    return frame.astype(int)


def opencv_i420(pixels):
    """OpenCV takes the colour of one pixel in four, so it is given their mean for U and V."""
    height, width = pixels.shape[:2]
    means = (
        cv2.resize(pixels, (width // 2, height // 2), interpolation=cv2.INTER_AREA).repeat(2, 0).repeat(2, 1)
    )
    luma, chroma = (cv2.cvtColor(each, cv2.COLOR_RGB2YUV_I420) for each in (pixels, means))
    return np.concatenate([luma[:height], chroma[height:]])


@pytest.mark.parametrize("seed", range(12))
def test_noise_of_any_size_arrives_as_opencvs_i420(ctx, opened, monkeypatch, seed):
    rng = np.random.default_rng(seed)
    if seed % 2:
        monkeypatch.setattr(Device.of(ctx), "profile", profile.GPU)
    width, height = rng.integers(2, 70, 2)
    pixels = rng.integers(0, 256, (height, width, 3), np.uint8)
    frame = sent(ctx, opened, ts.texture_from_image(ctx, pixels), (width, height))
    assert np.abs(frame - opencv_i420(pixels[: height // 2 * 2, : width // 2 * 2])).max() <= 1


@pytest.mark.parametrize("factor", [2, 3])
def test_a_larger_picture_is_averaged(ctx, opened, factor):
    pixels = np.random.default_rng(0).integers(0, 256, (20 * factor, 30 * factor, 3), np.uint8)
    frame = sent(ctx, opened, ts.texture_from_image(ctx, pixels), (30, 20))
    assert np.abs(frame - opencv_i420(cv2.resize(pixels, (30, 20), interpolation=cv2.INTER_AREA))).max() <= 1


def test_the_device_is_set_up_and_closed_once(ctx, opened):
    with ts.VirtualCamera(ctx, (64, 48), 25, device="kept", backend="test") as webcam:
        assert (webcam.device, webcam.size) == ("kept", (64, 48))
    webcam.release()
    fourcc = int.from_bytes(b"I420", "little")
    assert opened[0].settings == {"width": 64, "height": 48, "fps": 25, "fourcc": fourcc, "device": "kept"}
    assert opened[0].closed == 1


def test_a_stuck_device_costs_frames_and_no_waiting(ctx, opened):
    unstuck, texture = threading.Event(), ctx.texture((8, 8), 4)
    with ts.VirtualCamera(ctx, (8, 8), 1000) as webcam:
        opened[0].send = lambda frame: unstuck.wait(20) and opened[0].frames.append(frame)
        until(lambda: not webcam.write(texture) and webcam.dropped - webcam.skipped >= 10)
        assert not opened[0].frames
        unstuck.set()
    assert len(opened[0].frames) == webcam.frames <= 5


def test_a_device_that_fails_is_named_and_the_loop_goes_on(ctx, opened, caplog):
    def unplugged(frame):
        raise RuntimeError("no such device")

    webcam, texture = ts.VirtualCamera(ctx, (8, 8), 1000), ctx.texture((8, 8), 4)
    opened[0].send = unplugged
    until(lambda: not webcam.write(texture) and "no such device" in caplog.text)
    with pytest.raises(ts.DeviceError, match="kept takes no more frames"):
        webcam.release()
    assert (webcam.frames, opened[0].closed) == (0, 1)


def test_mistakes_get_a_message(ctx, opened, monkeypatch):
    with pytest.raises(ts.DeviceError, match=r"other does not exist.*Install"):
        ts.VirtualCamera(ctx, (8, 8), device="other")
    with pytest.raises(ts.InputError, match=r"backend.*test.*obs2"):
        ts.VirtualCamera(ctx, (8, 8), backend="obs2")
    with pytest.raises(ts.InputError, match="size"):
        ts.VirtualCamera(ctx, 720)
    monkeypatch.setitem(sys.modules, "pyvirtualcam", None)
    with pytest.raises(ts.DeviceError, match="pip install pyvirtualcam"):
        ts.VirtualCamera(ctx, (8, 8))
