"""Glowing edges from a network that is built right here, so it needs no model file.

    tensel play demos/play_edges.py [--source clip.mp4]

Change COLOR or GAIN and save while it runs. Space switches between the picture and its edges.
"""

import numpy as np

import tensel as ts
import tensel.functional as F
from tensel import vision

COLOR = (0.2, 1.0, 0.7)
GAIN = 2.0
SIZE = (320, 240)
SHAPE = (1, 3, SIZE[1], SIZE[0])


def build_model():
    sobel = np.float32([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]])
    graph = ts.FunctionalGraph()
    grey = F.reduce_mean(graph.add_input("float32", SHAPE), dim=1, keepdim=True)
    slopes = F.conv2d(F.pad(grey, (1, 1, 1, 1), mode="replicate"), np.stack([sobel, sobel.T])[:, None])
    strength = F.sqrt(F.reduce_sum(slopes * slopes, dim=1, keepdim=True))
    return graph.compile(strength * (GAIN * np.float32(COLOR).reshape(1, 3, 1, 1)))


def start(app):
    app.overlay = vision.Overlay(app.ctx, fit="letterbox")
    app.pixels = ts.Tensor(app.ctx, SHAPE)
    app.edges = app.ctx.texture(app.frame.size, 4)
    app.edges.write(bytes(4 * app.edges.width * app.edges.height))
    app.worker = ts.Worker(build_model(), app.ctx)
    app.attach(app.worker, on_result=lambda worker: ts.to_texture(worker.peek_output(), app.edges))


def update(app, dt):
    if "space" in app.input.pressed:
        app.state["plain"] = not app.state.get("plain")  # survives a reload
    if not app.worker.busy:
        ts.to_tensor(app.frame, app.pixels)
        app.worker.begin(app.pixels)


def draw(app):
    app.overlay.picture(app.frame if app.state.get("plain") else app.edges)
