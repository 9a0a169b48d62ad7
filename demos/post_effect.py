"""A network as a post-effect on a game's render target.

    python demos/post_effect.py                        # the embedded network doubles the resolution
    python demos/post_effect.py --model mosaic.onnx    # a style network repaints each frame
    python demos/post_effect.py clip.mp4               # a video, or a webcam index, is shown on the blocks

The left of the window is the scene as it was drawn. Drag the divider with the mouse. Escape quits.
A result that takes several frames is moved along the scene's velocity buffer.
"""

import argparse
import os
import sys

import moderngl

import tensel as ts
from tensel import vision

BLOCKS = 16  # along each side of the field

VERTEX = f"""#version 330 core
const int BLOCKS = {BLOCKS};
uniform float now, before, aspect;
out vec3 corner;
out vec2 uv;
out vec4 place, last_place;
vec4 place_at(float seconds, vec2 cell) {{
    float height = 1.5 + 0.9 * sin(0.7 * length(cell - 7.5) - 1.5 * seconds);
    vec3 p = vec3(cell + 0.9 * corner.xy - 0.5 * BLOCKS, corner.z * height);
    float turn = 0.3 * sin(0.2 * seconds + 1.0), tilt = 0.85;
    p.xy = mat2(cos(turn), sin(turn), -sin(turn), cos(turn)) * p.xy;
    p.yz = mat2(cos(tilt), -sin(tilt), sin(tilt), cos(tilt)) * p.yz;
    float depth = 21.0 - p.z;
    return vec4(3.3 * p.x / aspect, 3.3 * p.y + 2.0, depth - 2.0, depth);
}}
void main() {{
    int bit = 1 << gl_VertexID;  // a cube as one strip of 14 vertices
    corner = vec3((0x287A & bit) != 0, (0x02AF & bit) != 0, (0x31E3 & bit) != 0);
    vec2 cell = vec2(gl_InstanceID % BLOCKS, gl_InstanceID / BLOCKS);
    uv = (cell + corner.xy) / BLOCKS;
    gl_Position = place = place_at(now, cell);
    last_place = place_at(before, cell);
}}"""
FRAGMENT = """#version 330 core
uniform sampler2D picture;
uniform bool has_picture;
in vec3 corner;
in vec2 uv;
in vec4 place, last_place;
layout(location = 0) out vec4 color;
layout(location = 1) out vec2 velocity;
void main() {
    velocity = 0.5 * (place.xy / place.w - last_place.xy / last_place.w);  // in texture coordinates
    vec3 rainbow = 0.6 + 0.4 * cos(5.0 * uv.x + 3.0 * uv.y + vec3(0.0, 2.0, 4.0));
    float side = min(corner.x, 1.0 - corner.x) < 0.001 ? 0.5 : 0.75;
    float light = corner.z > 0.999 ? 1.0 : side * corner.z;
    color = vec4(light * (has_picture ? texture(picture, uv).rgb : rainbow), 1.0);
}"""


class Scene:
    """Stands for your game: it draws into `target` and `velocities`, and knows nothing of tensel."""

    def __init__(self, ctx, size):
        samples = min(4, ctx.max_samples)
        colors, moves = (ctx.renderbuffer(size, *kind) for kind in [(4, samples, "f1"), (2, samples, "f2")])
        self.target, self.velocities = ctx.framebuffer(colors), ctx.framebuffer(moves)
        self.both = ctx.framebuffer([colors, moves], ctx.depth_renderbuffer(size, samples))
        self.program = ctx.program(VERTEX, FRAGMENT)
        self.program["aspect"] = size[0] / size[1]
        self.blocks = ctx.vertex_array(self.program, [], mode=moderngl.TRIANGLE_STRIP)
        ctx.enable(moderngl.DEPTH_TEST)

    def draw(self, seconds, picture=None):
        self.both.clear()
        self.target.clear(0.08, 0.09, 0.16, 1)
        self.both.use()
        self.program["before"], self.program["now"] = self.program["now"].value, seconds
        self.program["has_picture"] = picture is not None
        if picture:
            picture.use()
        self.blocks.render(vertices=14, instances=BLOCKS**2)


def run(window, options):
    ctx, (width, height), divider = window.ctx, options.size, 0.5
    scene = Scene(ctx, (width // 2, height // 2))
    camera = options.source and ts.Camera(ctx, options.source, loop=True, stepped=options.headless)
    motion = None if options.no_reproject else scene.velocities
    effect = vision.ImageFilter(ctx, options.model, reproject=motion is not None).prepare(scene.target)
    before, after = (ctx.framebuffer(ctx.texture(options.size, 4)) for _ in range(2))
    plain, filtered, shown = (vision.Overlay(ctx, target) for target in (before, after, ctx.screen))

    for _ in window:
        if camera:
            camera.update()
        scene.draw(window.frame / 60 if options.frames else window.seconds, camera and camera.texture)
        effect.update(scene.target, options.budget, motion=motion)
        filtered.picture(effect.result or scene.target)

        # The rest only shows the comparison.
        if "left" in window.input.buttons:
            divider = min(max(window.input.mouse[0] / window.size[0], 0), 1)
        split = round(divider * width)
        plain.picture(scene.target)
        after.use()
        after.scissor = (0, 0, split, height)
        ctx.copy_framebuffer(after, before)
        after.scissor = None
        after.clear(1, 1, 1, 1, viewport=(split - 1, 0, 2, height))
        if effect.result:
            filtered.text(f"{effect.result.age} frames behind", (width - 160, 8))
        shown.picture(after)

    if options.output:
        ts.save_image(ctx.screen, options.output)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "source", nargs="?", help="a webcam index, a video or a picture, to show on the blocks"
    )
    parser.add_argument("--model", help="a style or upscaling network; the embedded upscaler by default")
    parser.add_argument("--no-reproject", action="store_true", help="leave late results where they were")
    parser.add_argument("--budget", type=float, default=30, help="milliseconds a frame for the network")
    parser.add_argument("--size", type=int, nargs=2, default=(640, 360), metavar=("W", "H"))
    parser.add_argument("--headless", action="store_true", help="open no window")
    parser.add_argument("--frames", type=int, help="stop after this many, of 1/60 s each; 30 if headless")
    parser.add_argument("-o", "--output", help="save the last frame")
    options = parser.parse_args()
    inputs = [os.path.realpath(os.path.expanduser(name)) for name in (options.source, options.model) if name]
    if options.output and os.path.realpath(os.path.expanduser(options.output)) in inputs:
        parser.error("-o would destroy an input; name another file")
    if options.frames is not None and options.frames < 1:
        parser.error("--frames must be at least 1")
    options.frames = options.frames or (30 if options.headless else None)
    try:
        title = "Post-effect (drag the divider)"
        with ts.Window(options.size, title, headless=options.headless, frames=options.frames) as window:
            run(window, options)
    except ts.TenselError as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
