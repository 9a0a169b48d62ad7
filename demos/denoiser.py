"""A recurrent network that denoises a ray tracer from its G-buffer. It needs no model file.

    python demos/denoiser.py

The left of the window is the lighting as it was traced, with one sample a pixel. Drag the divider with the
mouse. Hold V to see the network without the velocity buffer. Escape quits.
"""

import argparse
import sys

import moderngl
import numpy as np

import tensel as ts
import tensel.functional as F

COVER = """#version 330 core
out vec2 uv;
void main() {
    uv = 2.0 * vec2(gl_VertexID & 1, gl_VertexID >> 1);
    gl_Position = vec4(2.0 * uv - 1.0, 0.0, 1.0);
}"""
TRACE = """#version 330 core
uniform float now, before, aspect;
uniform int frame, samples;
in vec2 uv;
layout(location = 0) out vec3 color;
layout(location = 1) out vec3 normal;
layout(location = 2) out float depth;
layout(location = 3) out vec2 velocity;
const int BALLS = 5, FLOOR = BALLS, SKY = -1;
const float ZOOM = 2.6, FAR = 40.0;
const vec3 DAYLIGHT = vec3(0.5, 0.65, 0.95), LAMP = vec3(3.2, 2.8, 2.2);
vec4 balls[BALLS];
uint seed;

float chance() {
    seed = seed * 747796405u + 2891336453u;
    uint word = ((seed >> ((seed >> 28u) + 4u)) ^ seed) * 277803737u;
    return float(((word >> 22u) ^ word) >> 8u) / 16777216.0;
}
vec3 any_way() {
    float z = 2.0 * chance() - 1.0, turn = 6.2831853 * chance();
    return vec3(sqrt(1.0 - z * z) * vec2(cos(turn), sin(turn)), z);
}
vec4 ball(int n, float seconds) {
    float turn = 1.5708 * float(n) - 0.2 * seconds;
    return n == 0 ? vec4(0.0, 1.0, 0.0, 1.0) : vec4(2.0 * cos(turn), 0.55, 2.0 * sin(turn), 0.55);
}
mat3 view(float seconds) {  // right, up and forward; the eye is 8 back from the middle
    vec3 forward = normalize(vec3(sin(0.3 * seconds), -0.55, cos(0.3 * seconds)));
    vec3 right = normalize(cross(forward, vec3(0.0, 1.0, 0.0)));
    return mat3(right, cross(right, forward), forward);
}
int hit(vec3 from, vec3 way, out float reach) {
    int what = way.y < -from.y / FAR ? FLOOR : SKY;
    reach = what == FLOOR ? -from.y / way.y : FAR;
    for (int n = 0; n < BALLS; ++n) {
        vec3 to = balls[n].xyz - from;
        float along = dot(to, way), inside = along * along - dot(to, to) + balls[n].w * balls[n].w;
        float front = along - sqrt(max(inside, 0.0));
        if (inside > 0.0 && front > 0.0 && front < reach) { reach = front; what = n; }
    }
    return what;
}
void main() {
    uvec3 hashes = uvec3(gl_FragCoord.xy, frame) * uvec3(73856093u, 19349663u, 83492791u);
    seed = hashes.x ^ hashes.y ^ hashes.z;
    for (int n = 0; n < BALLS; ++n) balls[n] = ball(n, now);
    vec3 eye = -8.0 * view(now)[2];
    vec3 way = view(now) * normalize(vec3((2.0 * uv - 1.0) * vec2(aspect, 1.0), ZOOM));
    int what = hit(eye, way, depth);
    vec3 place = eye + depth * way, last_place = place, paint;
    normal = vec3(0.0, 1.0, 0.0);
    if (what == FLOOR || what == SKY) {
        float tile = smoothstep(-0.2, 0.2, sin(2.0 * place.x) * sin(2.0 * place.z));
        paint = vec3(0.3 + 0.2 * (tile - 0.5) * (1.0 - smoothstep(8.0, 16.0, depth)));  // far tiles fade
    } else {
        normal = normalize(place - balls[what].xyz);
        last_place += ball(what, before).xyz - balls[what].xyz;
        paint = 0.5 + 0.4 * cos(1.3 * float(what) + vec3(0.0, 2.0, 4.0));
    }
    vec3 seen = last_place * view(before) + vec3(0.0, 0.0, 8.0);
    velocity = uv - (0.5 + 0.5 * ZOOM * seen.xy / seen.z / vec2(aspect, 1.0));  // in texture coordinates

    vec3 light = vec3(0.0), from = place + 0.002 * normal;
    float reach;
    for (int n = 0; n < samples; ++n) {  // one ray to a wide lamp, and one to the sky
        vec3 to_lamp = normalize(vec3(1.0, 0.9, -0.5) + 0.6 * any_way());
        if (hit(from, to_lamp, reach) == SKY) light += LAMP * max(dot(normal, to_lamp), 0.0);
        if (hit(from, normalize(1.001 * normal + any_way()), reach) == SKY) light += DAYLIGHT;
    }
    color = paint * light / float(samples);
}"""
SHOW = """#version 330 core
uniform sampler2D left, right;
uniform float divider;
in vec2 uv;
out vec4 color;
void main() {
    vec3 light = uv.x < divider ? texture(left, uv).rgb : texture(right, uv).rgb;
    color = vec4(abs(uv.x - divider) < dFdx(uv.x) ? vec3(1.0) : sqrt(1.0 - exp(-light)), 1.0);
}"""

# Reads the state where each pixel was a frame ago. Rows run down, and the velocity's y runs up.
REPROJECT = """
vec2 size = vec2(state_shape[3], state_shape[2]);
vec2 from = vec2(at[3], at[2]) - size * vec2(velocity(0, 0, at[2], at[3]), -velocity(0, 1, at[2], at[3]));
if (any(lessThan(from, vec2(-0.5))) || any(greaterThan(from, size - 0.5))) return 0.0;
ivec2 p = ivec2(floor(from));
vec2 part = from - floor(from);
return mix(mix(state(0, at[1], p.y, p.x), state(0, at[1], p.y, p.x + 1), part.x),
           mix(state(0, at[1], p.y + 1, p.x), state(0, at[1], p.y + 1, p.x + 1), part.x), part.y);
"""
# Averages the neighbours that lie on the same surface.
BLUR = """
float total = 0.0, weights = 0.0;
for (int n = 0; n < 9; ++n) {
    int y = at[2] + n / 3 - 1, x = at[3] + n % 3 - 1;
    float weight = exp(-20.0 * abs(surface(0, 3, y, x) - surface(0, 3, at[2], at[3])));
    total += weight * color(0, at[1], y, x);
    weights += weight;
}
return total / weights;
"""
MOST_FRAMES = 12  # that a pixel averages; with more, moving shadows leave trails


class Scene:
    """Stands for your renderer: it fills a G-buffer, and knows nothing of tensel."""

    def __init__(self, ctx, size):
        self.color, self.normals, self.depth, self.velocity = (
            ctx.texture(size, n, dtype="f2") for n in (4, 4, 1, 2)
        )
        self.buffer = ctx.framebuffer([self.color, self.normals, self.depth, self.velocity])
        self.program = ctx.program(COVER, TRACE)
        self.program["aspect"] = size[0] / size[1]
        self.triangle = ctx.vertex_array(self.program, [])

    def draw(self, frame, seconds, samples=1):
        self.program["before"], self.program["now"] = self.program["now"].value, seconds
        self.program["frame"], self.program["samples"] = frame, samples
        self.buffer.use()
        self.triangle.render(moderngl.TRIANGLES, vertices=3)


def build_model(width, height):
    """The weights are set by hand. A trained network would take the same inputs."""
    graph = ts.FunctionalGraph()
    frame = graph.add_input("float32", (1, 9, height, width), name="frame")
    state = graph.add_input("float32", (1, 8, height, width), name="state")  # colour, surface, frames seen
    color, surface = frame[:, :3], F.cat([frame[:, 3:6], F.log(frame[:, 6:7])], dim=1)
    past = F.glsl(REPROJECT, shape=state.shape, state=state, velocity=frame[:, 7:])

    # A gate forgets the past of a pixel that now shows another normal or depth.
    distrust = np.float32([-16, -16, -16, -160]).reshape(1, 4, 1, 1)
    gate = F.sigmoid(F.conv2d(F.abs(surface - past[:, 3:7]), distrust, np.float32([8])))
    seen = F.clamp(gate * past[:, 7:] + 1, 1, MOST_FRAMES)
    mean = past[:, :3] + (color - past[:, :3]) / seen

    # A pixel with a short past borrows from its neighbours.
    blurred = F.glsl(BLUR, shape=mean.shape, color=mean, surface=surface)
    clean = mean + (blurred - mean) / F.sqrt(seen)
    graph.add_output(clean, name="clean")
    graph.add_output(F.cat([mean, surface, seen], dim=1), name="next_state")
    return graph.compile()


class Denoiser:
    def __init__(self, ctx, size):
        self.frame = ts.Tensor(ctx, (1, 9, size[1], size[0]))
        self.picture = ctx.texture(size, 4, dtype="f2")
        self.worker = ts.Worker(build_model(*size), ctx, state={"state": "next_state"})
        self.worker.prepare(self.frame.shape)

    def update(self, color, normals, depth, velocity):
        rgb = ts.TextureTransform(swizzle="rgb")
        ts.to_tensor(color, self.frame, rgb, channel=0)
        ts.to_tensor(normals, self.frame, rgb, channel=3)
        ts.to_tensor(depth, self.frame, channel=6)
        ts.to_tensor(velocity, self.frame, channel=7)
        self.worker.schedule(self.frame)  # all of it, since a velocity spans only one frame
        ts.to_texture(self.worker.peek_output("clean"), self.picture)


def run(window, options):
    ctx = window.ctx
    scene, denoiser = Scene(ctx, options.size), Denoiser(ctx, options.size)
    no_motion = ctx.texture((1, 1), 2, bytes(2))
    show = ctx.vertex_array(ctx.program(COVER, SHOW), [])
    show.program["right"], show.program["divider"] = 1, 0.5

    for _ in window:
        scene.draw(window.frame, window.seconds)
        velocity = no_motion if "v" in window.input.keys else scene.velocity
        denoiser.update(scene.color, scene.normals, scene.depth, velocity)

        if "left" in window.input.buttons:
            show.program["divider"] = window.input.mouse[0] / window.size[0]
        window.target.use()
        scene.color.use(0)
        denoiser.picture.use(1)
        show.render(moderngl.TRIANGLES, vertices=3)

    if options.output:
        ts.save_image(window.target, options.output)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--size", type=int, nargs=2, default=(640, 360), metavar=("W", "H"))
    parser.add_argument("--headless", action="store_true", help="open no window")
    parser.add_argument("--frames", type=int, help="stop after this many; 30 if headless")
    parser.add_argument("-o", "--output", help="save the last frame")
    options = parser.parse_args()
    frames = 30 if options.headless and options.frames is None else options.frames
    try:
        title = "Denoiser (drag the divider)"
        with ts.Window(options.size, title, headless=options.headless, frames=frames) as window:
            run(window, options)
    except ts.TenselError as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
