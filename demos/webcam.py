"""Blurs or replaces the room behind you, and draws a mesh on your face.

    python demos/webcam.py --models models/
    python demos/webcam.py clip.mp4 --models models/ --background beach.jpg

B changes the background, M shows or hides the mesh, and Escape quits.
"""

import argparse
import os
import sys

import tensel as ts
from tensel import vision

GREEN_SCREEN = (0.0, 0.7, 0.25)


def run(window, options):
    ctx = window.ctx
    is_webcam = options.source.isdecimal()
    camera = ts.Camera(ctx, options.source, mirror=is_webcam, loop=True, stepped=options.headless)
    settings = {"smoothing": 0.5, "reproject": not options.no_reproject}
    person = vision.PersonSegmenter(ctx, options.models, **settings).prepare(camera)
    face = None if options.no_mesh else vision.FaceLandmarks(ctx, options.models, **settings).prepare(camera)
    overlay = vision.Overlay(ctx, fit="letterbox")
    backgrounds = [None, GREEN_SCREEN]  # None blurs
    if options.background:
        backgrounds.insert(0, ts.texture_from_image(ctx, options.background))
    shows_mesh = face is not None

    for _ in window:
        if "b" in window.input.pressed:
            backgrounds.append(backgrounds.pop(0))
        shows_mesh ^= "m" in window.input.pressed and face is not None

        camera.update()
        person.update(camera, options.budget / (1 + shows_mesh))
        if shows_mesh:
            face.update(camera, options.budget / 2)

        # Until the first mask, the result is None and the whole picture counts as room.
        overlay.background(camera, person.result, replace=backgrounds[0], light_wrap=0.3)
        if shows_mesh:
            overlay.mesh(face.result)
            overlay.connections(face.result, color=(0.2, 1.0, 0.9))
        if camera.message:
            overlay.text(camera.message)

    camera.release()
    if options.output:
        ts.save_image(ctx.screen, options.output)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("source", nargs="?", default="0", help="a webcam index, a video, a picture or a URL")
    parser.add_argument("--models", help="the folder of the models; by default that of `tensel models get`")
    parser.add_argument("--background", help="a picture to show in place of the room")
    parser.add_argument("--no-mesh", action="store_true", help="needs only the segmenter")
    parser.add_argument("--no-reproject", action="store_true", help="leave late results where they were")
    parser.add_argument("--budget", type=float, default=12, help="milliseconds a frame for the networks")
    parser.add_argument("--size", type=int, nargs=2, default=(640, 480), metavar=("W", "H"))
    parser.add_argument("--headless", action="store_true", help="open no window")
    parser.add_argument("--frames", type=int, help="stop after this many; 60 if headless")
    parser.add_argument("-o", "--output", help="save the last frame")
    options = parser.parse_args()
    inputs = [
        os.path.realpath(os.path.expanduser(name)) for name in (options.source, options.background) if name
    ]
    if options.output and os.path.realpath(os.path.expanduser(options.output)) in inputs:
        parser.error("-o would destroy an input; name another file")
    if options.frames is not None and options.frames < 1:
        parser.error("--frames must be at least 1")
    options.frames = options.frames or (60 if options.headless else None)
    try:
        title = "Webcam (B: background, M: mesh)"
        with ts.Window(options.size, title, headless=options.headless, frames=options.frames) as window:
            run(window, options)
    except ts.TenselError as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
