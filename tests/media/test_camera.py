import gc
import os
import subprocess
import sys
import threading
import time
from itertools import chain, repeat
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from PIL import Image

import tensel as ts
from tensel._gl import pixels
from tensel._gl.device import Device
from tensel._media import live_feed
from tests.support.host import Host, live_objects, snapshot
from tests.support.waiting import until


def numbered(number, size=(7, 5)):
    """A BGR frame whose blue is its number, with a red top left pixel."""
    frame = np.zeros((size[1], size[0], 3), np.uint8)
    frame[..., 0] = number % 256
    frame[0, 0] = 0, 0, 255
    return frame


def shown_number(camera):
    return int(ts.image_from_texture(camera.texture)[-1, -1, 2])


class Webcam:
    """A mock of cv2.VideoCapture. Each opening plays the next script, an iterator of frames or None."""

    def __init__(self, *scripts):
        self.scripts = list(scripts)
        self.opened = self.released = 0
        self.settings = {}

    def __call__(self, *index):
        self.opened += 1
        self.arguments = index
        return Capture(self, self.scripts.pop(0) if self.scripts else None)


class Capture:
    def __init__(self, webcam, script):
        self.webcam, self.script = webcam, script

    def isOpened(self):
        return self.script is not None

    def read(self):
        frame = next(self.script, None)
        return frame is not None, frame

    def set(self, name, value):
        self.webcam.settings[name] = value

    def release(self):
        self.webcam.released += 1


def running(first=0, size=(7, 5)):
    for number in range(first, 1 << 30):
        yield numbered(number, size)
        time.sleep(0.005)


def gated(gate):
    """One frame at once, then one for each release of the semaphore."""
    for number in range(256):
        yield numbered(number)
        gate.acquire(timeout=20)


@pytest.fixture
def video(tmp_path):
    """Twelve lossless frames at 50 fps, whose numbers are 0, 10, 20 and so on."""
    path = tmp_path / "clip.avi"
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"FFV1"), 50, (18, 10))
    for number in range(12):
        writer.write(numbered(10 * number, (18, 10)))
    writer.release()
    return path.rename(tmp_path / "vidéo 日本.avi")


@pytest.mark.parametrize("mirror", [False, True])
def test_a_frame_is_upright_rgb_under_hostile_state(ctx, mirror):
    frame = np.random.default_rng(0).integers(0, 256, (3, 541, 3), np.uint8)
    with Host(ctx):
        before = snapshot(ctx)
        camera = ts.Camera(ctx, Webcam(iter([frame])), mirror=mirror)
        assert camera.update()
        assert snapshot(ctx) == before
    with camera:
        stored = np.frombuffer(camera.texture.read(), np.uint8).reshape(3, 541, 3)
    np.testing.assert_array_equal(stored, frame[::-1, :: -1 if mirror else 1, ::-1])


def test_a_slow_reader_gets_the_newest_frame_once_and_drops_are_counted(ctx):
    gate = threading.Semaphore(0)
    with ts.Camera(ctx, Webcam(gated(gate)), timeout=60) as camera:
        assert camera.update() and camera.frame_number == 0
        for turn in range(1, 5):
            assert not camera.update()  # the capture thread is blocked in read() meanwhile
            gate.release(3)
            until(lambda turn=turn: camera.dropped == 2 * turn)
            assert camera.update()
            assert shown_number(camera) == camera.frame_number == 3 * turn
    gate.release()


def test_a_camera_that_repeats_one_frame_is_stalled_and_opened_again(ctx):
    frozen = numbered(7)
    replugged = threading.Event()

    def after_replug():
        replugged.wait(20)
        yield from running(100)

    webcam = Webcam(chain([numbered(6)], repeat(frozen)), after_replug())
    with ts.Camera(ctx, webcam, timeout=0.1) as camera:
        until(lambda: camera.status == "stalled")
        assert camera.update()
        assert "no new picture" in camera.message
        assert not camera.update() and not camera.step()
        assert shown_number(camera) == 7
        replugged.set()
        until(camera.update)
        assert shown_number(camera) != 7


@pytest.mark.parametrize("shade", [0, 16])
def test_a_camera_that_starts_blank_for_longer_than_the_timeout_stays_open(ctx, shade):
    webcam = Webcam(chain(repeat(np.full((5, 7, 3), shade, np.uint8), 30), running(100)))
    with ts.Camera(ctx, webcam, timeout=0.3) as camera:
        until(lambda: camera.update() and shown_number(camera) >= 100)
        assert webcam.opened == 1


def test_some_opening_outlasts_any_slow_start(ctx, monkeypatch):
    monkeypatch.setattr(live_feed, "_WARMING_SECONDS", 0.1)
    black = np.zeros((5, 7, 3), np.uint8)
    webcam = Webcam(*(chain(repeat(black, 12), running(100)) for _ in range(20)))
    with ts.Camera(ctx, webcam, timeout=0.1) as camera:
        until(lambda: camera.update() and shown_number(camera) >= 100)
        assert webcam.opened > 1


def test_a_still_screen_is_opened_again_once_and_then_stays_open(ctx, monkeypatch):
    monkeypatch.setattr(live_feed, "_WARMING_SECONDS", 0.1)
    slides = [numbered(number) for number in (1, 2, 3)]
    webcam = Webcam(repeat(slides[0]), chain(repeat(slides[0], 25), repeat(slides[1], 25), repeat(slides[2])))
    with ts.Camera(ctx, webcam, timeout=0.3) as camera:
        until(lambda: camera.update() and shown_number(camera) == 3)
        assert (webcam.opened, camera.frame_number) == (2, 2)


def test_the_stand_in_picture_has_no_frame_number(ctx):
    webcam = Webcam()
    with ts.Camera(ctx, webcam, required=False) as camera:
        assert not camera.update() and not camera.step() and camera.frame_number < 0
        webcam.scripts.append(running())
        until(camera.update)
        assert camera.frame_number >= 0


_MJPG = (cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
_HD = [(cv2.CAP_PROP_FRAME_WIDTH, 1280), (cv2.CAP_PROP_FRAME_HEIGHT, 720)]
_RATE = (cv2.CAP_PROP_FPS, 30)


@pytest.mark.parametrize(
    ("system", "source", "backend", "chosen", "settings"),
    [
        ("linux", 2, None, cv2.CAP_V4L2, [_MJPG, *_HD, _RATE]),
        pytest.param(
            *("linux", os.devnull, None, cv2.CAP_V4L2, [_MJPG, *_HD, _RATE]),
            marks=pytest.mark.skipif(sys.platform == "win32", reason="Windows has no device files"),
        ),
        ("linux", cv2.CAP_GSTREAMER + 1, None, cv2.CAP_ANY, [*_HD, _RATE]),
        ("win32", 1, None, cv2.CAP_ANY, [*_HD, _RATE]),
        ("win32", 1, "msmf", cv2.CAP_MSMF, [*_HD, _RATE]),
        ("win32", 1, "DShow", cv2.CAP_DSHOW, [_RATE, *_HD, _MJPG]),
    ],
)
def test_a_webcam_is_asked_in_its_back_ends_way(ctx, monkeypatch, system, source, backend, chosen, settings):
    webcam = Webcam(running())
    monkeypatch.setattr(cv2, "VideoCapture", webcam)
    monkeypatch.setattr("tensel._media.webcam.sys", SimpleNamespace(platform=system))
    ts.Camera(ctx, source, size=(1280, 720), fps=30, backend=backend).release()
    assert (webcam.arguments, list(webcam.settings.items())) == ((source, chosen), settings)


@pytest.mark.parametrize(("given", "expected"), [(None, "0"), ("1", "1")])
def test_on_windows_slow_transforms_are_off_before_opencv_loads(given, expected):
    name = "OPENCV_VIDEOIO_MSMF_ENABLE_HW_TRANSFORMS"
    code = f"""import importlib, os, sys, tensel
tensel.Camera
os.environ.update({{"{name}": {given!r}}} if {given!r} else {{}})
sys.platform = "win32"
importlib.reload(tensel)
print(os.environ["{name}"], {{"av", "cv2"}} & set(sys.modules))"""
    said = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert said.stdout.split() == [expected, "set()"], said.stderr


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize(("channels", "is_wide", "sent"), [(3, False, 1), (4, False, 4), (3, True, 3)])
def test_a_frame_is_sent_in_texels_that_need_no_widening(ctx, monkeypatch, mirror, channels, is_wide, sent):
    width = Device.of(ctx).limits.texture_size // 3 + 1 if is_wide else 7
    frame = np.random.default_rng(0).integers(0, 256, (2, width, channels), np.uint8)
    uploads, upload = set(), pixels.upload

    def watch(device, texture, array):
        uploads.add((texture.components, array.shape[2]))
        upload(device, texture, array)

    monkeypatch.setattr(pixels, "upload", watch)
    with ts.Camera(ctx, Webcam(iter([frame])), mirror=mirror) as camera:
        shown = ts.image_from_texture(camera.texture, order="bgr")
    np.testing.assert_array_equal(shown, frame[:, :: -1 if mirror else 1, :3])
    assert uploads == {(sent, sent)}


def test_failed_reads_within_the_timeout_do_not_close_the_camera(ctx):
    def script():
        yield from (*[None] * 8, numbered(1), None)
        yield from running(2)

    webcam = Webcam(script())
    with ts.Camera(ctx, webcam, timeout=60) as camera:
        until(lambda: camera.update() and camera.frame_number >= 2)
        assert (camera.status, camera.message, webcam.opened) == ("live", "", 1)


def test_a_hung_camera_is_replaced_and_its_late_frame_ignored(ctx):
    hung, alive = threading.Semaphore(0), threading.Semaphore(0)

    def second():
        yield numbered(100)
        alive.acquire(timeout=20)

    webcam = Webcam(gated(hung), second())
    with ts.Camera(ctx, webcam, timeout=0.1) as camera:
        until(lambda: camera.update() and shown_number(camera) == 100)
        hung.release()
        until(lambda: webcam.released >= 1)
        assert not camera.update()
    alive.release()


def test_release_does_not_wait_for_a_hung_camera(ctx):
    gate = threading.Semaphore(0)
    webcam = Webcam(gated(gate))
    camera = ts.Camera(ctx, webcam, timeout=60)
    camera.release()
    assert (camera.status, webcam.released) == ("closed", 0)
    gate.release()
    until(lambda: webcam.released == 1)
    camera.release()
    with pytest.raises(ts.InputError, match="released"):
        camera.update()


def test_an_unplugged_camera_is_lost_and_comes_back_at_a_new_size(ctx, caplog):
    webcam = Webcam(iter([numbered(1)]))
    with ts.Camera(ctx, webcam, timeout=0.1) as camera:
        assert camera.update()
        objects = live_objects(ctx)
        until(lambda: "cannot be opened" in caplog.text)
        assert camera.status == "lost" and not camera.update()
        assert shown_number(camera) == 1
        webcam.scripts.append(running(50, (9, 4)))
        until(camera.update)
        assert (camera.status, camera.size) == ("live", (9, 4))
        assert live_objects(ctx) == objects


def test_a_missing_webcam_is_an_error_or_is_waited_for(ctx, monkeypatch):
    webcam = Webcam()
    monkeypatch.setattr(cv2, "VideoCapture", webcam)
    with pytest.raises(ts.DeviceError, match=r"Camera 93 cannot be opened.*[Pp]lug"):
        ts.Camera(ctx, "93")
    with ts.Camera(ctx, 93, size=(32, 24), fps=15, required=False) as camera:
        assert camera.size == (32, 24) and not camera.update()
        assert not ts.image_from_texture(camera.texture).any()
        webcam.scripts.append(running())
        until(camera.update)
    assert webcam.settings == {
        cv2.CAP_PROP_FRAME_WIDTH: 32,
        cv2.CAP_PROP_FRAME_HEIGHT: 24,
        cv2.CAP_PROP_FPS: 15,
    }


def test_an_exception_in_the_capture_reaches_the_message(ctx):
    def broken():
        raise OSError("driver fell over")

    with pytest.raises(ts.DeviceError, match="driver fell over"):
        ts.Camera(ctx, broken)


def test_a_busy_camera_that_opens_and_gives_nothing_is_named(ctx):
    with pytest.raises(ts.DeviceError, match="gives no frames"):
        ts.Camera(ctx, Webcam(iter([])), timeout=0.3)


def test_a_stepped_video_gives_every_frame_into_one_texture(ctx, video):
    with ts.Camera(ctx, video, stepped=True) as camera:
        assert (camera.size, camera.fps, camera.frame_count) == ((18, 10), 50, 12)
        texture, objects, numbers = camera.texture, live_objects(ctx), []
        while camera.step():
            numbers.append(shown_number(camera))
        assert numbers == list(range(0, 120, 10))
        assert (camera.status, camera.dropped) == ("ended", 0)
        assert camera.texture is texture and live_objects(ctx) == objects


def test_a_video_loops(ctx, video):
    with ts.Camera(ctx, video, stepped=True, loop=True) as camera:
        numbers = [shown_number(camera) for _ in range(30) if camera.step()]
    assert numbers == [10 * (index % 12) for index in range(30)]


def test_a_video_plays_no_faster_than_its_rate_from_the_first_update(ctx, video):
    with ts.Camera(ctx, video) as camera:
        time.sleep(0.05)
        start = time.perf_counter()
        assert camera.update() and shown_number(camera) == 0
        until(lambda: camera.dropped == 10)
        assert time.perf_counter() - start >= 11 / 50 - 0.02
        assert camera.status == "live"
        assert camera.update() and shown_number(camera) == 110
        until(lambda: camera.status == "ended")


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "P", "I;16"])
def test_a_picture_is_new_once(ctx, tmp_path, mode):
    grey = np.arange(15, dtype=np.uint8).reshape(3, 5) * 17
    colors = Image.fromarray(np.dstack([grey, grey[::-1], grey[:, ::-1]]))
    picture = Image.fromarray(grey * np.uint16(257)) if mode == "I;16" else colors.convert(mode)
    picture.save(tmp_path / "снимок", "png")
    with ts.Camera(ctx, tmp_path / "снимок") as camera:
        assert [camera.update(), camera.update(), camera.step(), camera.status] == [
            True,
            False,
            False,
            "still",
        ]
        expected = np.dstack([grey] * 3) if mode == "I;16" else picture.convert("RGB")
        np.testing.assert_array_equal(ts.image_from_texture(camera.texture), expected)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such names")
def test_a_file_name_need_not_be_valid_unicode(ctx, video):
    clip, picture = (video.with_name(os.fsdecode(b"caf\xe9" + suffix)) for suffix in (b".avi", b".gif"))
    Image.new("RGB", (5, 3)).save(picture)
    with ts.Camera(ctx, picture) as camera:
        assert camera.status == "still"
    with ts.Camera(ctx, video.rename(clip), loop=True, stepped=True) as camera:
        assert all(camera.step() for _ in range(14)) and shown_number(camera) == 10


@pytest.mark.parametrize("name", ["снимок", "снимок.PNG", "снимок.gif", "снимок.mp4"])
@pytest.mark.parametrize(("kind", "frames"), [("png", 1), ("jpeg", 1), ("gif", 1), ("gif", 3)])
def test_a_picture_is_known_where_opencv_opens_only_ascii_paths(
    ctx, tmp_path, monkeypatch, name, kind, frames
):
    monkeypatch.setattr(cv2, "haveImageReader", lambda name: False)
    first, *others = (Image.new("RGB", (5, 3), (80 * number, 0, 0)) for number in range(frames))
    first.save(tmp_path / name, kind, append_images=others)
    with ts.Camera(ctx, tmp_path / name, stepped=True) as camera:
        assert camera.status == ("still" if frames == 1 else "live")
        assert sum(iter(camera.step, False)) == frames


def test_a_dropped_camera_frees_its_thread_and_textures(ctx, video):
    ts.Camera(ctx, video).release()
    gc.collect()
    ts.Tensor(ctx, (1,)).release()
    objects, threads = live_objects(ctx), set(threading.enumerate())
    ts.Camera(ctx, video, loop=True).update()
    gc.collect()
    ts.Tensor(ctx, (1,)).release()  # any call frees what was collected
    assert live_objects(ctx) == objects
    until(lambda: set(threading.enumerate()) <= threads)


def test_bad_sources_and_options_are_named(ctx, tmp_path):
    (tmp_path / "junk.mp4").write_bytes(b"not a video")
    for source, options, message in [
        (tmp_path / "absent.mp4", {}, "no file.*absent.mp4"),
        (tmp_path, {}, "no file"),
        (tmp_path / "junk.mp4", {}, "junk.mp4.*damaged"),
        (-1, {}, "webcam index"),
        (1.5, {}, "webcam index"),
        (Webcam(), {"size": 640}, "size"),
        (Webcam(), {"fps": 0}, "fps"),
        (0, {"backend": "directx"}, "backend.*dshow"),
        (Webcam(), {"timeout": "2"}, "timeout"),
    ]:
        with pytest.raises(ts.InputError, match=message):
            ts.Camera(ctx, source, **options)


def test_a_missing_webcam_is_not_buried_in_opencvs_log(ctx, capfd):
    level = cv2.utils.logging.getLogLevel()
    with pytest.raises(ts.DeviceError, match="Camera 93 cannot be opened"):
        ts.Camera(ctx, 93)
    assert capfd.readouterr().err == ""
    until(lambda: cv2.utils.logging.getLogLevel() == level)


def test_a_camera_in_place_of_its_texture_is_told_so(ctx, tmp_path):
    Image.fromarray(numbered(1)).save(tmp_path / "still.png")
    with (
        ts.Camera(ctx, tmp_path / "still.png") as camera,
        pytest.raises(ts.InputError, match="its `texture`"),
    ):
        ts.to_tensor(camera, ts.Tensor(ctx, (1, 3, 4, 4)))
