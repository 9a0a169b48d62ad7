"""Small videos with known pictures, times and sound."""

from fractions import Fraction
from types import SimpleNamespace

import av
import numpy as np
from av.video.reformatter import Interpolation

TONE_HERTZ = 440


def picture(number, size=(64, 48)):
    """RGB noise, with a grey band on the left whose level tells the number, modulo 20."""
    pixels = np.random.default_rng(number).integers(0, 256, (size[1], size[0], 3), np.uint8)
    pixels[:, :32] = 12 * (number % 20 + 1)
    return pixels


def number_of(pixels):
    return round(pixels[:, :16].mean() / 12) - 1


def write_clip(
    path, count=12, codec="libx264", *, times=None, pictures=None, sound=None, setup=None, **muxing
):
    """At 25 frames a second, or at `times` in milliseconds. `setup` is given the video stream."""
    pictures = (
        [picture(number) for number in range(len(times or range(count)))] if pictures is None else pictures
    )
    with av.open(str(path), "w", container_options=muxing) as container:
        tick = Fraction(1, 1000 if times else 25)
        stream = container.add_stream(codec, 25, {"g": "5"}, time_base=tick)
        stream.height, stream.width = pictures[0].shape[:2]
        stream.pix_fmt = {"mjpeg": "yuvj420p", "png": "rgb24", "gif": "rgb8"}.get(codec, "yuv420p")
        if setup:
            setup(stream)
        audio = sound and container.add_stream(sound, 48_000, layout="mono")
        for number, pixels in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts, frame.time_base = times[number] if times else number, tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
        if audio:
            seconds = np.arange(48_000 * len(pictures) // 25) / 48_000
            # Silent in the first half, so that a shift in time shows.
            wave = 0.5 * np.sin(2 * np.pi * TONE_HERTZ * seconds) * (seconds > seconds[-1] / 2)
            frame = av.AudioFrame.from_ndarray(wave[None].astype(np.float32), "flt", "mono")
            frame.sample_rate, frame.pts, frame.time_base = 48_000, 0, Fraction(1, 48_000)
            container.mux([*audio.encode(frame), *audio.encode(None)])
    return path


def decoded(path):
    """All that PyAV finds in a file. A frame that it cannot decode is an error."""
    with av.open(str(path)) as container:
        frames = list(container.decode(video=0))
        assert not any(frame.is_corrupt for frame in frames)
        exact = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
        return SimpleNamespace(
            codec=container.streams.video[0].codec_context.name,
            pictures=[frame.to_ndarray(format="rgb24", interpolation=exact) for frame in frames],
            times=[frame.time for frame in frames],
            seconds=container.duration and container.duration / av.time_base,
        )
