import gc
import signal
import subprocess
import sys
import threading
import time
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

import tensel as ts
from tensel._gl.device import Device
from tensel._gl.sync import Fence
from tensel._media import video_out
from tensel._media.video_writer import VideoWriter
from tests.support.full_disk import file_size_limit
from tests.support.host import Host, live_objects, snapshot
from tests.support.videos import decoded, number_of, picture
from tests.support.waiting import until

COLORS = np.uint8([[(255, 0, 0), (0, 255, 0), (0, 0, 255)], [(255, 255, 255), (0, 0, 0), (224, 172, 105)]])
CARD = COLORS.repeat(16, 0).repeat(16, 1)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "vidéo 日本.mp4"


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(video_out, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    return clock


@pytest.fixture
def numbered(ctx):
    """Gives one texture, refilled, as a game does."""
    texture = ctx.texture((64, 48), 3)
    yield lambda number: ts.texture_from_image(ctx, picture(number), out=texture)
    texture.release()


def check_card(pixels):
    assert np.abs(pixels[8::16, 8::16].astype(int) - COLORS).max() <= 3


def record(ctx, path, *pictures, **options):
    with ts.Recorder(ctx, path, wait=True, **options) as recorder:
        for each in pictures:
            recorder.write(each)
    return decoded(path).pictures


def write_at(ctx, recorder, clock, times, numbered):
    """Gives the GPU and the encoder all the time that they need."""
    for number, clock.now in enumerate(times):
        recorder.write(numbered(number))
        ctx.finish()
        until(lambda: recorder._sender.frames.empty() or recorder.message)


@pytest.mark.parametrize("suffix", [".mp4", ".MOV", ".mkv"])
@pytest.mark.parametrize("fps", [25, 30000 / 1001])
def test_a_waiting_recorder_gives_every_frame_at_its_rate(ctx, path, numbered, suffix, fps):
    path = path.with_suffix(suffix)
    with ts.Recorder(ctx, path, fps, wait=True) as recorder:
        assert all(recorder.write(numbered(number)) for number in range(20))
    video = decoded(path)
    assert (recorder.frames, recorder.dropped, recorder.size, video.codec) == (20, 0, (64, 48), "h264")
    assert [number_of(each) for each in video.pictures] == [*range(20)]
    assert video.times == pytest.approx(np.arange(20) / fps, abs=1e-3)
    assert video.seconds == pytest.approx(20 / fps, abs=2e-3) == recorder.seconds
    assert cv2.VideoCapture(str(path)).get(cv2.CAP_PROP_FRAME_COUNT) == 20
    assert list(path.parent.iterdir()) == [path]


def test_every_kind_of_picture_keeps_its_colours_and_is_upright(ctx, path):
    plain = ts.texture_from_image(ctx, CARD)
    opaque = np.dstack([CARD, np.full(CARD.shape[:2], 255, np.uint8)])
    clear = ts.texture_from_image(ctx, opaque * np.uint8([1, 1, 1, 0]))
    bright = ts.texture_from_image(ctx, np.where(CARD == 255, 9, np.where(CARD == 0, -2, CARD / 255)))
    srgb = ctx.texture(plain.size, 4, opaque[::-1].tobytes(), internal_format=0x8C43)
    swizzled = ctx.texture(plain.size, 4, opaque[::-1, :, [2, 1, 0, 3]].tobytes())
    swizzled.swizzle = "BGRA"
    top_first = ts.wrap(ctx, ctx.texture(plain.size, 3, CARD.tobytes()), top_first=True)
    sampled = ctx.simple_framebuffer(plain.size, samples=4)
    ts.vision.Overlay(ctx, sampled).picture(plain)
    cv2.imwrite(str(path.with_name("card.png")), CARD[..., ::-1])
    with ts.Camera(ctx, path.with_name("card.png")) as camera:
        pictures = record(ctx, path, plain, clear, bright, srgb, swizzled, sampled, camera, top_first, CARD)
    assert len(pictures) == 9
    for each in pictures:
        check_card(each)


def test_a_picture_of_another_shape_gets_bars_and_an_odd_one_loses_a_pixel(ctx, path):
    odd, tall = np.pad(CARD, [(0, 1), (0, 1), (0, 0)], constant_values=99), np.full((90, 45), 200, np.uint8)
    first, second = record(ctx, path, *(ts.texture_from_image(ctx, each) for each in (odd, tall)))
    assert first.shape == CARD.shape
    check_card(first)
    assert np.abs(second[:, 17:31].astype(int) - 200).max() <= 4
    assert max(second[:, :15].max(), second[:, 33:].max()) <= 4


def test_the_hosts_state_is_left_alone_and_all_is_freed(ctx, path):
    card = ts.texture_from_image(ctx, CARD)
    record(ctx, path, card)
    gc.collect()
    Device.of(ctx).enter()
    objects, threads = live_objects(ctx), set(threading.enumerate())
    with Host(ctx):
        before = snapshot(ctx)
        pictures = record(ctx, path, *[card] * 12)
        assert snapshot(ctx) == before
    check_card(pictures[-1])
    assert live_objects(ctx) == objects
    assert set(threading.enumerate()) <= threads


@pytest.mark.parametrize("rate", [7, 30, 60, 144])
def test_it_keeps_real_time_whatever_the_loops_rate(ctx, path, clock, numbered, rate):
    count = min(2 * rate, 50)
    times = (np.arange(count) + np.random.default_rng(rate).uniform(-0.3, 0.3, count)) / rate
    with ts.Recorder(ctx, path, 30) as recorder:
        write_at(ctx, recorder, clock, times, numbered)
    video, times = decoded(path), times - times[0]
    assert len(video.pictures) == recorder.frames == count - recorder.dropped
    assert recorder.dropped == recorder.skipped and (recorder.dropped > 0) == (rate > 30)
    assert np.diff(video.times).min() > 1 / 30 - 1e-6
    assert 0 < video.seconds - times[-1] < 2.3 / 30
    for shown, at in zip(video.pictures, video.times, strict=True):
        assert np.abs(times[number_of(shown) :: 20] - at).min() < 1.3 / 30


def test_behind_a_stuck_encoder_it_drops_counts_and_keeps_the_length(ctx, path, clock, numbered, monkeypatch):
    unstuck, encode = threading.Event(), VideoWriter.write_planar
    monkeypatch.setattr(VideoWriter, "write_planar", lambda *given: unstuck.wait(20) and encode(*given))
    with ts.Recorder(ctx, path, 25) as recorder:
        taken = []
        for number in range(50):
            clock.now = (number + 0.1 * (number > 0)) / 25
            taken += [number] * recorder.write(numbered(number))
        unstuck.set()
    video = decoded(path)
    assert 8 <= len(taken) <= 10
    assert (recorder.dropped, recorder.skipped) == (50 - len(taken), 0)
    assert video.times == pytest.approx(np.divide(taken, 25))
    assert video.seconds == pytest.approx(2)


def test_behind_a_slow_gpu_it_neither_waits_nor_reads(ctx, path, clock, numbered, monkeypatch):
    with ts.Recorder(ctx, path, 25) as recorder, monkeypatch.context() as patch:
        patch.setattr(Fence, "poll", lambda *_: False)
        for owner, name in (Fence, "wait"), (ts.Readback, "result"), (Device, "finish"):
            patch.setattr(owner, name, lambda *_: pytest.fail("it waited"))
        write_at(ctx, recorder, clock, np.arange(20) / 25, numbered)
    assert recorder.dropped == 12
    assert [number_of(each) for each in decoded(path).pictures] == [*range(8)]


def record_until_full(ctx, path, numbered, limit, **options):
    recorder = ts.Recorder(ctx, path, 25, wait=True, **options)
    with pytest.raises(ts.InputError, match=r"write.*too large") as failure, file_size_limit(limit), recorder:
        for number in range(40):
            recorder.write(numbered(number))
    assert str(failure.value) == recorder.message
    return recorder


@pytest.mark.parametrize("suffix", [".mp4", pytest.param(".mkv", marks=pytest.mark.slow)])
def test_a_full_disk_leaves_a_file_that_plays(ctx, path, numbered, caplog, suffix):
    path = path.with_suffix(suffix)
    with ts.Recorder(ctx, path, 25, wait=True) as recorder:
        for number in range(40):
            recorder.write(numbered(number))
    whole = path.stat().st_size
    for limit in (whole // 3, whole * 9 // 10, whole - 20):  # the last has room for all but the index
        recorder = record_until_full(ctx, path, numbered, limit)
        numbers = [number_of(each) for each in decoded(path).pictures]
        assert len(numbers) == recorder.frames == round(25 * recorder.seconds) >= 40 * limit / whole - 4
        assert numbers == [number % 20 for number in range(len(numbers))]
        assert f"holds the first {len(numbers) / 25:.1f} s" in recorder.message
        assert recorder.message in caplog.messages
        assert list(path.parent.iterdir()) == [path]


def test_a_full_disk_does_not_stop_a_live_loop(ctx, path, clock, numbered):
    record(ctx, path, numbered(0))
    recorder = ts.Recorder(ctx, path, 25)
    with file_size_limit(8000):
        write_at(ctx, recorder, clock, np.arange(60) / 25, numbered)
        until(lambda: recorder.message)
    clock.now += 1
    assert not recorder.write(numbered(0))
    with pytest.raises(ts.InputError, match="holds the first"):
        recorder.release()
    recorder.release()
    assert decoded(path).pictures


@pytest.mark.parametrize("old", [None, b"old"])
def test_with_nothing_recorded_the_path_stays_as_it_was(ctx, path, numbered, old):
    record(ctx, path, numbered(0))
    path.write_bytes(old) if old else path.unlink()
    ts.Recorder(ctx, path).release()
    assert "Nothing was recorded" in record_until_full(ctx, path, numbered, 300).message
    assert [each.read_bytes() for each in path.parent.iterdir()] == [old] * bool(old)


def test_ctrl_c_finishes_the_file_and_says_so(ctx, path, numbered, caplog):
    with pytest.raises(KeyboardInterrupt), ts.Recorder(ctx, path, 10, wait=True) as recorder:
        for number in range(9):
            recorder.write(numbered(number))
        signal.raise_signal(signal.SIGINT)
    assert len(decoded(path).pictures) == 9
    assert caplog.messages == [
        f"Ctrl-C stopped the recording. {str(path)!r} holds the first 0.9 s, and plays."
    ]


_ENDLESS = """
import itertools, tensel as ts
from tests.support.videos import picture
ctx = ts.create_context()
recorder, texture = ts.Recorder(ctx, {path!r}, wait=True), ctx.texture((64, 48), 3)
for number in itertools.count():
    recorder.write(ts.texture_from_image(ctx, picture(number), out=texture))
    if number == 100:
        print("going", flush=True)
"""


@pytest.mark.slow
@pytest.mark.parametrize("how", ["SIGINT", "SIGKILL"])
@pytest.mark.skipif(sys.platform == "win32", reason="sends a signal")
def test_a_program_that_never_releases_it_leaves_a_file_that_plays(path, pytestconfig, how):
    command = [sys.executable, "-c", _ENDLESS.format(path=str(path))]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=pytestconfig.rootpath, **pipes) as program:
        assert b"going\n" in program.stdout
        program.send_signal(getattr(signal, how))
    numbers = [number_of(each) for each in decoded(path).pictures]
    assert len(numbers) > 30 and numbers == [number % 20 for number in range(len(numbers))]


def test_it_outlives_its_context(ctx, path):
    other = ts.create_context()
    recorder, card = ts.Recorder(other, path, wait=True), ts.texture_from_image(other, CARD)
    for _ in range(12):
        recorder.write(card)
    other.release()
    recorder.release()
    assert len(decoded(path).pictures) == recorder.frames == 12 - recorder.dropped >= 7


def test_mistakes_get_a_message(ctx, path, numbered):
    for arguments, options, message in [
        ([path.with_suffix(".gif")], {}, r"End it in \.mp4"),
        ([path / "clip.mp4"], {}, "no folder"),
        ([None], {}, "needs a path"),
        ([path, 0], {}, "fps"),
        ([path, 1e6], {}, "fps"),
        ([path], {"size": 720}, "size"),
    ]:
        with pytest.raises(ts.InputError, match=message):
            ts.Recorder(ctx, *arguments, **options)
    with ts.Recorder(ctx, path) as recorder, pytest.raises(ts.InputError, match="got str"):
        recorder.write("picture.png")
    with pytest.raises(ts.InputError, match="released"):
        recorder.write(numbered(0))
    assert not any(path.parent.iterdir())


@pytest.mark.slow
def test_memory_is_flat_over_5000_frames_behind_a_slow_encoder(ctx, path, clock, monkeypatch):
    import tracemalloc

    encode, sizes = VideoWriter.write_planar, []
    monkeypatch.setattr(VideoWriter, "write_planar", lambda *given: time.sleep(0.05) or encode(*given))
    texture = ts.texture_from_image(ctx, picture(0, (320, 180)))
    tracemalloc.start()
    try:
        with ts.Recorder(ctx, path) as recorder:
            for number in range(5000):
                clock.now = number / 30
                recorder.write(texture)
                time.sleep(0.001)
                sizes.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert recorder.dropped > 2500 and len(decoded(path).pictures) == recorder.frames > 50
    assert max(sizes[2500:]) - max(sizes[:2500]) < 4 * 320 * 180 * 1.5
