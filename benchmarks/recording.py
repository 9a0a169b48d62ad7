"""What `Recorder.write` costs the drawing thread beside a blocking read, and its memory in a long run.

python benchmarks/recording.py [--size 1280 720] [--frames 150] [--long-frames 5000]
"""

import argparse
import itertools
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np

import tensel as ts
from tensel._media.video_writer import VideoWriter

FPS = 30
SLOW_ENCODER_SECONDS = 0.1
LONG_RUN_FPS = 120


def drawn_frames(ctx, target, count, fps, waits=True):
    """Slides a bar over a backdrop, at that rate. With `waits`, the draws are over at each yield."""
    noise = np.random.default_rng(0).integers(0, 256, (18, 32, 3), np.uint8)
    backdrop, overlay = ts.texture_from_image(ctx, noise), ts.vision.Overlay(ctx, target)
    for number in range(count):
        due = time.perf_counter() + 1 / fps
        overlay.picture(backdrop)
        target.clear(1, 1, 1, viewport=(7 * number % target.width, 0, 40, target.height))
        if waits:
            ctx.finish()
        yield number
        time.sleep(max(due - time.perf_counter(), 0))


def report_cost(name, ctx, target, count, waits, call):
    """Unlike `timing.timed`, it does not wait for the GPU: that the caller need not is the point."""
    times = []
    for _ in drawn_frames(ctx, target, count + 5, FPS, waits):
        started = time.perf_counter(), time.thread_time()
        call()
        times.append(np.subtract((time.perf_counter(), time.thread_time()), started))
    (median, working), (slow, _) = np.percentile(1000 * np.array(times[5:]), (50, 95), axis=0)
    print(f"  {name:<22} median {median:5.2f} ms, 95% {slow:5.2f} ms, CPU time {working:5.2f} ms")


def resident_mib():
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmRSS:")[2].split()[0]) / 1024


def report_memory(ctx, target, count, path):
    encode, sizes = VideoWriter.write_planar, []

    def slowly(*arguments):
        time.sleep(SLOW_ENCODER_SECONDS)
        encode(*arguments)

    with patch.object(VideoWriter, "write_planar", slowly), ts.Recorder(ctx, path, LONG_RUN_FPS) as recorder:
        for _ in drawn_frames(ctx, target, count, LONG_RUN_FPS):
            recorder.write(target)
            sizes.append(resident_mib())
    fifths = ", ".join(f"{part.max():.1f}" for part in np.array_split(sizes, 5))
    print(f"Behind a slow encoder, {recorder.dropped} of {count} frames were dropped.")
    print(f"  The most memory in each fifth of the run, in MiB: {fifths}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--size", type=int, nargs=2, default=(1280, 720), metavar=("W", "H"))
    parser.add_argument("--frames", type=int, default=150, help="for each timing")
    parser.add_argument("--long-frames", type=int, default=5000, help="for the memory; it needs Linux")
    options = parser.parse_args()
    ctx = ts.create_context()
    print(ctx.info["GL_RENDERER"])
    targets = {
        "A texture": ctx.framebuffer(ctx.texture(options.size, 4)),
        "A renderbuffer, which is copied first, as a window is": ctx.simple_framebuffer(options.size),
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "out.mp4")
        for (name, target), waits in itertools.product(targets.items(), (False, True)):
            print(f"{name}, {'once its draws are over' if waits else 'straight after its draws'}")
            run = ctx, target, options.frames, waits
            with ts.Recorder(ctx, path, FPS) as recorder:
                report_cost("Recorder.write", *run, lambda r=recorder, t=target: r.write(t))
            print(f"  ({recorder.dropped} dropped)")
            report_cost("Framebuffer.read, RGB", *run, target.read)
            report_cost("Framebuffer.read, RGBA", *run, lambda t=target: t.read(components=4))
            report_cost("image_from_texture", *run, lambda t=target: ts.image_from_texture(t))
        if options.long_frames:
            report_memory(ctx, target, options.long_frames, path)


if __name__ == "__main__":
    main()
