"""`python watch.py PROGRAM WRAP QUIT` runs a program until it has shown a few results of its task.

Then it saves the X server's screen as screen.png, and runs two pieces of code among the program's names.
WRAP makes a list `pictures`, which goes to pictures.npz. QUIT does what closing the window would.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import ImageGrab

import tensel as ts
from tensel import vision

RESULTS = 2
FRAMES_TO_SHOW = 5
program, wrap_statements, quit_statement = sys.argv[1:]
names, update = {"__name__": "__main__"}, vision.Task.update
results = frames_since = 0


def watched(task, picture, budget_ms):
    global results, frames_since
    is_new = update(task, picture, 25 * budget_ms)  # a software device would need hundreds of frames
    results += is_new
    frames_since += results >= RESULTS
    if frames_since == FRAMES_TO_SHOW:
        ImageGrab.grab().save("screen.png")
        ctx = task.result.texture.ctx
        exec(wrap_statements, scope := names | {"ctx": ctx})
        np.savez("pictures.npz", *map(ts.image_from_texture, scope["pictures"]))
        print(f"\nOpenGL {ctx.version_code} {ctx.error}", flush=True)
        exec(quit_statement, names)
    return is_new


vision.Task.update = watched
sys.argv = [program]
exec(compile(Path(program).read_text(encoding="utf-8"), program, "exec"), names)
