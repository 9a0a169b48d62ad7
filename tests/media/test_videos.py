"""Video files, as Camera and `tensel run` read and write them. OpenCV is the second reader."""

import subprocess
import sys
import time
from fractions import Fraction

import av
import cv2
import numpy as np
import onnx
import pytest

import tensel as ts
from tensel._media.video_reader import VideoReader
from tensel._media.video_writer import video_writer
from tests.support.videos import TONE_HERTZ, number_of, picture, write_clip

KINDS = [
    ("mp4", "libx264"),
    ("mp4", "mpeg4"),
    ("mkv", "libx264"),
    ("webm", "libvpx"),
    ("avi", "mjpeg"),
    ("avi", "libx264"),
    ("ts", "libx264"),
]


@pytest.fixture
def run(cli):
    """Runs a model that gives its picture back."""
    header = '<ir_version: 8, opset_import: ["" : 17]>'
    text = header + "g (float[1,3,h,w] x) => (float[1,3,h,w] y) {y = Identity(x)}"
    onnx.save(onnx.parser.parse_model(text), "same.onnx")
    return lambda clip, output, *options, **status: cli(
        "run", "same.onnx", clip, "-o", output, *options, **status
    )


def played(ctx, path):
    with ts.Camera(ctx, path, stepped=True) as camera:
        return [ts.image_from_texture(camera.texture) for _ in iter(camera.step, False)], camera.message


def opencv_reads(path):
    """Every frame that it can read, with its time in milliseconds."""
    capture = cv2.VideoCapture(str(path))
    reads = ((capture.read()[1], capture.get(cv2.CAP_PROP_POS_MSEC)) for _ in range(100))
    return [(frame[..., ::-1], stamp) for frame, stamp in reads if frame is not None]


@pytest.mark.parametrize("sound", [None, "tone"])
@pytest.mark.parametrize(("suffix", "codec"), KINDS)
def test_a_whole_video_gives_each_frame_at_its_time_and_no_message(ctx, tmp_path, suffix, codec, sound):
    sound = sound and {"webm": "libopus", "avi": "pcm_s16le"}.get(suffix, "aac")
    name = "é 100%d" if sys.platform == "win32" else "a: 100%d"  # Windows allows no colon
    clip = write_clip(tmp_path / f"{name}.{suffix}", 20, codec, sound=sound)
    frames, message = played(ctx, clip)
    assert ([*map(number_of, frames)], message) == ([*range(20)], "")
    assert set(np.diff([each.seconds for each in VideoReader(clip).pictures()])) == {Fraction(1, 25)}


@pytest.mark.parametrize(("suffix", "codec"), KINDS)
@pytest.mark.parametrize("harm", ["hole", "cut"])
def test_reading_goes_on_past_damage_and_says_so(ctx, tmp_path, caplog, suffix, codec, harm):
    muxing = {"mp4": {"movflags": "faststart"}, "mkv": {"cluster_size_limit": "1"}}
    clip = write_clip(tmp_path / f"clip.{suffix}", 60, codec, **muxing.get(suffix.replace("webm", "mkv"), {}))
    data = clip.read_bytes()
    at, size = len(data) // 2, len(data) // 10
    clip.write_bytes(data[:at] + (bytes(size) + data[at + size :] if harm == "hole" else b""))
    frames, message = played(ctx, clip)
    assert len(frames) >= len(opencv_reads(clip))
    if harm == "hole":
        assert [*map(number_of, frames[-5:])] == [*range(15, 20)]
    if (suffix, harm) != ("ts", "cut"):  # a transport stream may end anywhere
        assert f"clip.{suffix}' is damaged" in message
        assert [record.getMessage() for record in caplog.records if record.name == "tensel"] == [message]


def test_run_warns_of_damage_and_keeps_the_later_frames_on_time(run, tmp_path):
    clip = write_clip(tmp_path / "clip.mp4", 40)
    data = clip.read_bytes()
    clip.write_bytes(data[: len(data) // 3] + bytes(4000) + data[len(data) // 3 + 4000 :])
    assert "damaged" in run(clip, "out.mp4")
    last, stamp = opencv_reads("out.mp4")[-1]
    assert (number_of(last), round(stamp)) == (19, 39 * 40)


@pytest.mark.parametrize(
    ("suffix", "sound"), [("ts", "aac"), ("flv", "aac"), ("mkv", "libopus"), ("mp4", "aac")]
)
def test_damage_anywhere_still_gives_a_video_of_the_right_length(tmp_path, suffix, sound):
    clip, rng = write_clip(tmp_path / f"clip.{suffix}", 20, sound=sound), np.random.default_rng(0)
    whole = clip.read_bytes()
    for _ in range(8):
        data = bytearray(whole)
        for at in rng.integers(len(data) // 4, len(data) * 3 // 4, 4):
            data[at : at + 60] = rng.bytes(60)
        clip.write_bytes(data)
        with video_writer(tmp_path / "out.mp4", (64, 48), Fraction(25), clip) as writer:
            for each in VideoReader(clip).pictures():
                writer.write(*each)
            writer.add_sound()
        with av.open(str(tmp_path / "out.mp4")) as written:
            assert 0.1 < written.duration / av.time_base < 3


def test_joined_recordings_play_one_after_the_other(tmp_path):
    clip = write_clip(tmp_path / "clip.ts", 10)
    clip.write_bytes(2 * clip.read_bytes())
    assert [each.seconds * 25 for each in VideoReader(clip).pictures()] == [*range(20)]


@pytest.mark.parametrize(("stretch", "width"), [(Fraction(3, 2), 96), (Fraction(3, 4), 48)])
@pytest.mark.parametrize("degrees", [0, 90])
def test_pixels_are_made_square(ctx, run, tmp_path, stretch, width, degrees):
    def setup(stream):
        stream.codec_context.sample_aspect_ratio = stretch
        stream.set_display_rotation(degrees)

    clip = write_clip(tmp_path / "clip.mp4", 2, setup=setup)
    run(clip, "out.mp4")
    shape = (width, 48, 3) if degrees else (48, width, 3)
    assert played(ctx, clip)[0][0].shape == opencv_reads("out.mp4")[0][0].shape == shape


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_a_video_is_turned_as_its_file_says(ctx, tmp_path, turns, mirror):
    clip = write_clip(
        tmp_path / "phone.mov",
        1,
        "png",
        setup=lambda stream: stream.set_display_rotation(90 * turns, hflip=mirror),
    )
    (frame,), _ = played(ctx, clip)
    np.testing.assert_array_equal(frame, np.rot90(picture(0), turns)[:, :: -1 if mirror else 1])
    if not mirror and sys.platform != "win32":  # OpenCV's FFmpeg for Windows decodes no PNG
        np.testing.assert_array_equal(frame, opencv_reads(clip)[0][0])


@pytest.mark.parametrize("suffix", ["mp4", "mov", "mkv"])
def test_run_writes_h264_with_the_times_of_a_varying_rate(ctx, run, tmp_path, suffix):
    times = [0, 17, 50, 300, 310, 900, 940]
    clip = write_clip(tmp_path / "clip.mkv", times=times)
    assert "damaged" not in run(clip, f"out.{suffix}")
    frames, stamps = zip(*opencv_reads(f"out.{suffix}"), strict=True)
    assert [*map(number_of, frames)] == [*range(7)]
    np.testing.assert_allclose(stamps, times, atol=1)
    with av.open(f"out.{suffix}") as written:
        assert (written.streams.video[0].name, written.streams.video[0].pix_fmt) == ("h264", "yuv420p")


def test_a_camera_waits_out_a_long_frame(ctx, tmp_path):
    with ts.Camera(ctx, write_clip(tmp_path / "clip.mp4", times=[0, 10, 300, 310])) as camera:
        start = time.perf_counter()
        while camera.step() and camera.frame_number < 2:
            pass
        assert time.perf_counter() - start >= 0.29


@pytest.mark.parametrize("suffix", ["mp4", "avi"])
def test_run_keeps_colours_and_says_the_even_size(run, tmp_path, suffix):
    colours = [(0, 0, 0), (255, 255, 255), (220, 30, 30), (30, 220, 30), (30, 30, 220)]
    clip = write_clip(
        tmp_path / "c.mov", codec="png", pictures=[np.full((17, 33, 3), c, "u1") for c in colours]
    )
    assert f"out.{suffix}, 32x16" in run(clip, f"out.{suffix}")
    np.testing.assert_allclose([f.mean((0, 1)) for f, _ in opencv_reads(f"out.{suffix}")], colours, atol=4)


def sound_of(path):
    """When the tone starts, measured from the first picture; its pitch; and the sound's length."""
    with av.open(str(path)) as container:
        first_picture = next(container.decode(video=0)).time
    with av.open(str(path)) as container:
        resampler = av.AudioResampler("flt", "mono", 48_000)
        frames = [part for frame in container.decode(audio=0) for part in resampler.resample(frame)]
    wave = np.concatenate([frame.to_ndarray()[0] for frame in frames])
    start = frames[0].time + np.argmax(np.abs(wave) > 0.2) / 48_000 - first_picture
    return start, np.argmax(np.abs(np.fft.rfft(wave, 48_000))), len(wave) / 48_000


@pytest.mark.parametrize("suffix", ["mp4", "mov", "mkv", "avi"])
@pytest.mark.parametrize(
    ("source", "sound"),
    [("mp4", "aac"), ("ts", "aac"), ("mkv", "libopus"), ("mov", "pcm_s16le"), ("mkv", "mp3")],
)
def test_run_keeps_the_sound_in_step(run, tmp_path, source, sound, suffix):
    run(write_clip(tmp_path / f"clip.{source}", 20, sound=sound), f"out.{suffix}")
    start, pitch, length = sound_of(f"out.{suffix}")
    assert abs(start - 0.4) < 0.04 and abs(pitch - TONE_HERTZ) <= 1 and abs(length - 0.8) < 0.1


def test_the_sound_stops_with_the_frames(run, tmp_path):
    run(write_clip(tmp_path / "clip.mp4", 40, sound="aac"), "out.mp4", "--frames", 5)
    assert abs(sound_of("out.mp4")[2] - 0.2) < 0.05


def test_ctrl_c_in_a_video_keeps_the_old_one(run, tmp_path, monkeypatch):
    def pictures(self, whole=VideoReader.pictures):
        yield from whole(self)
        raise KeyboardInterrupt

    monkeypatch.setattr(VideoReader, "pictures", pictures)
    (tmp_path / "out.mp4").write_bytes(b"old")
    assert "Wrote" not in run(write_clip(tmp_path / "clip.mp4", sound="aac"), "out.mp4", status=1)
    assert (tmp_path / "out.mp4").read_bytes() == b"old" and not list(tmp_path.glob(".*"))


def test_a_file_of_sound_alone_is_no_video(ctx, tmp_path):
    with av.open(str(tmp_path / "song.mp4"), "w") as container:
        stream = container.add_stream("aac", 48_000, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 4800), np.float32), "flt", "mono")
        frame.sample_rate = 48_000
        container.mux([*stream.encode(frame), *stream.encode(None)])
    with pytest.raises(ts.InputError, match="no picture or video"):
        ts.Camera(ctx, tmp_path / "song.mp4")


@pytest.mark.parametrize("order", ["av, cv2", "cv2, av"])
def test_both_ffmpegs_work_in_one_process(tmp_path, order):
    code = f"""import {order}, sys
capture, ours = cv2.VideoCapture(sys.argv[1]), av.open(sys.argv[1])
pairs = [(capture.read()[1], frame.to_ndarray(format="bgr24")) for frame in ours.decode()]
print(sum(abs(first.mean() - second.mean()) < 2 for first, second in pairs))"""
    clip = write_clip(tmp_path / "clip.mp4")
    done = subprocess.run([sys.executable, "-c", code, clip], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "12\n", "")
