"""`python drive.py SETTINGS PROGRAM [ARGUMENTS]` runs a program in its own real window, and watches it.

It saves what the window and the camera held at the first and the last swap, to swaps.npz. Videos and clocks
move one step a frame, so that a run does not depend on the machine's speed. SETTINGS is JSON:

    webcam   a file that stands in for any webcam
    results  closes the window once the program's tasks have given this many
    keys     {frame: key}, pressed after that frame
    mouse    where the pointer is, for pygame
    ample    a FrameBudget with `fps` finds ample time, as on a fast GPU
    blind    the tasks give no result before this frame
"""

import json
import runpy
import sys
from types import SimpleNamespace

import glfw
import moderngl
import numpy as np
import pygame

import tensel as ts
from tensel import vision
from tensel._runtime.budget.free_time import FreeTime

settings, seen = json.loads(sys.argv[1]), {}
run = SimpleNamespace(frame=0, results=0, camera=None, on_key=None)


def wrap(owner, name):
    def install(wrapper):
        original = getattr(owner, name)
        setattr(owner, name, lambda *arguments, **keywords: wrapper(original, *arguments, **keywords))

    return install


@wrap(ts.Camera, "__init__")
def open_camera(original, camera, ctx, source=0, **options):
    run.camera = camera
    source = settings["webcam"] if str(source).isdecimal() else source
    original(camera, ctx, source, **options | {"stepped": True, "loop": True})


@wrap(vision.Task, "update")
def count_results(original, *arguments, **keywords):
    is_new = run.frame >= settings.get("blind", 0) and original(*arguments, **keywords)
    run.results += is_new
    return is_new


def note_frame():
    ctx = moderngl.get_context()
    assert (error := ctx.error) == "GL_NO_ERROR", f"{error} in frame {run.frame}"
    name = "last" if run.frame else "first"
    seen[name] = ts.image_from_texture(ctx.screen)[..., :3]
    if run.camera:
        seen[f"{name}_camera"] = ts.image_from_texture(run.camera.texture)
    run.frame += 1
    assert run.frame < 5000, "the tasks gave no results"
    return settings.get("keys", {}).get(str(run.frame)), run.results >= settings.get("results", np.inf)


@wrap(glfw, "set_key_callback")
def listen(original, window, callback):
    run.on_key = callback
    original(window, callback)


@wrap(glfw, "swap_buffers")
def swap(original, window):
    key, is_done = note_frame()
    if key:
        run.on_key(window, getattr(glfw, f"KEY_{key.upper()}"), 0, glfw.PRESS, 0)
    glfw.set_window_should_close(window, is_done)
    original(window)


@wrap(pygame.display, "flip")
def flip(original):
    key, is_done = note_frame()
    if key:
        pygame.event.post(pygame.event.Event(pygame.KEYDOWN, key=pygame.key.key_code(key)))
    if is_done:
        pygame.event.post(pygame.event.Event(pygame.QUIT))
    if "mouse" in settings:
        pygame.mouse.set_pos(settings["mouse"])
    original()


if settings.get("ample"):
    FreeTime.next_budget = lambda *_: 100
ts.Camera.update = ts.Camera.step
pygame.time.Clock = lambda: SimpleNamespace(tick=lambda fps: 50)
sys.argv = sys.argv[2:]
try:
    (runpy.run_module if sys.argv[0] == "tensel" else runpy.run_path)(sys.argv[0], run_name="__main__")
finally:
    np.savez("swaps.npz", **seen)
