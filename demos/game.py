"""Gem Run: fly with your face. Collect gems, and keep clear of the rocks.

    python demos/game.py --model models/      # a face detector, or a folder that holds one
    python demos/game.py                      # no model: fly with the mouse

Where your face is first seen is the centre, and C sets it again. Space starts a new game, and Escape quits.
"""

import argparse
import contextlib
import itertools
import os
import random
import sys
from dataclasses import dataclass

import moderngl
import numpy as np

import tensel as ts
from tensel import vision

try:
    import pygame
except ModuleNotFoundError:
    sys.exit("This demo needs pygame: pip install pygame-ce")

WIDTH, HEIGHT = 800, 600
REACH = 3.0  # a third of the camera's view spans the whole window
STAR, GEM, ROCK, SHIP, SPARK = range(5)
SHIP_RADIUS = 26

VERTEX = """#version 330 core
uniform vec2 window;
in vec2 centre, radius;
in float angle, kind;
out vec2 p;
flat out int shape;
void main() {
    p = vec2(gl_VertexID & 1, gl_VertexID >> 1) * 2.0 - 1.0;
    shape = int(kind);
    vec2 pixel = centre + mat2(cos(angle), sin(angle), -sin(angle), cos(angle)) * (p * radius);
    gl_Position = vec4((pixel / window * 2.0 - 1.0) * vec2(1.0, -1.0), 0.0, 1.0);
}"""
FRAGMENT = """#version 330 core
uniform sampler2D picture;
in vec2 p;
flat in int shape;
out vec4 color;
void main() {
    float pixel = fwidth(p.x), edge = length(p) - 1.0, turn = atan(p.y, p.x + 1e-6);
    vec4 texel = texture(picture, p * vec2(0.5, -0.5) + 0.5);
    vec3 paint = shape == 0 ? vec3(0.45, 0.5, 0.7) : vec3(1.0, 0.65, 0.2);
    if (shape == 1) {
        edge = abs(p.x) * 1.3 + abs(p.y) - 1.0;
        paint = vec3(0.2, 1.0, 0.6) * (p.x * p.y > 0.0 ? 1.0 : 0.7);
    } else if (shape == 2) {
        edge += 0.13 + 0.07 * sin(5.0 * turn) + 0.05 * sin(8.0 * turn + 1.0);
        paint = vec3(0.62, 0.38, 0.34) * (0.8 - 0.3 * p.y) * (distance(p, vec2(0.3, 0.1)) < 0.22 ? 0.7 : 1.0);
    } else if (shape == 3) {
        edge = max(2.0 * abs(p.x) - p.y - 1.0, p.y - 0.55 - 0.45 * abs(p.x));
        paint = length(p * vec2(1.8, 1.0)) < 0.3 ? vec3(0.0, 0.5, 1.0) : vec3(p.x < 0.0 ? 1.0 : 0.8);
    }
    color = shape == 5 ? texel : vec4(paint, clamp(-edge / pixel, 0.0, 1.0));
}"""


@dataclass
class Thing:
    kind: int
    place: pygame.Vector2
    velocity: pygame.Vector2
    radius: float
    angle: float = 0.0


class Game:
    def __init__(self, seed=None):
        self.random = random.Random(seed)
        self.ship = Thing(SHIP, pygame.Vector2(WIDTH / 2, HEIGHT / 2), pygame.Vector2(), SHIP_RADIUS)
        self.things = [self.falling(STAR, 1.5, self.random.uniform(0, HEIGHT)) for _ in range(80)]
        self.score, self.lives, self.seconds, self.shield, self.next_drop = 0, 3, 0.0, 0.0, 0.0

    def falling(self, kind, radius, y=-50):
        place = pygame.Vector2(self.random.uniform(20, WIDTH - 20), y)
        return Thing(kind, place, pygame.Vector2(0, self.random.uniform(110, 200)), radius)

    def update(self, dt, aim):
        """Flies the ship towards `aim`, in pixels. Things fall faster as time goes on."""
        ship, pace = self.ship, 1 + self.seconds / 60
        self.seconds, self.shield, self.next_drop = self.seconds + dt, self.shield - dt, self.next_drop - dt
        way = pygame.Vector2(np.clip(aim, SHIP_RADIUS, (WIDTH - SHIP_RADIUS, HEIGHT - SHIP_RADIUS)).tolist())
        way -= ship.place
        ship.place += way * (1 - np.exp(-12 * dt))  # also smooths over the frames between two results
        ship.angle = np.clip(way.x / 200, -0.6, 0.6)
        if self.next_drop <= 0:
            self.next_drop = 0.45 / pace
            is_gem = self.random.random() < 0.45
            self.things.append(self.falling(*(GEM, 18) if is_gem else (ROCK, self.random.uniform(22, 44))))
        for thing in self.things[:]:
            thing.place += thing.velocity * pace * dt
            thing.angle += dt * (thing.kind == ROCK)
            thing.radius -= 8 * dt * (thing.kind == SPARK)
            touches = thing.place.distance_to(ship.place) < thing.radius + 0.6 * SHIP_RADIUS
            if thing.kind == STAR:
                thing.place.y %= HEIGHT
            elif self.lives and touches and (thing.kind == GEM or (thing.kind == ROCK and self.shield <= 0)):
                self.hit(thing)
            elif thing.place.y > HEIGHT + 50 or thing.radius <= 0:
                self.things.remove(thing)

    def hit(self, thing):
        self.things.remove(thing)
        if thing.kind == GEM:
            self.score += 1
        else:
            self.lives, self.shield = self.lives - 1, 2.0
        for degrees in range(0, 360, 30):
            velocity = pygame.Vector2(8 * thing.radius, 0).rotate(degrees)
            self.things.append(Thing(SPARK, thing.place.copy(), velocity, 4))


class Painter:
    def __init__(self, ctx):
        self.ctx = ctx
        program = ctx.program(VERTEX, FRAGMENT)
        program["window"] = WIDTH, HEIGHT
        self.buffer = ctx.buffer(reserve=1 << 16, dynamic=True)
        layout = (self.buffer, "2f 2f 1f 1f/i", "centre", "radius", "angle", "kind")
        self.quads = ctx.vertex_array(program, [layout], mode=moderngl.TRIANGLE_STRIP)
        self.font, self.text, self.label = pygame.font.Font(None, 36), None, ctx.texture((1, 1), 4)
        ctx.enable(moderngl.BLEND)

    def draw(self, game, text, preview):
        self.ctx.clear(0.03, 0.03, 0.1)
        if text != self.text:
            self.label.release()
            self.text, self.label = (
                text,
                ts.texture_from_image(self.ctx, self.font.render(text, True, "white")),
            )
        self.label.use()
        is_shown = game.lives and (game.shield <= 0 or game.shield % 0.2 < 0.1)
        things = [*game.things, game.ship] if is_shown else game.things
        self.sprites([(*each.place, each.radius, each.radius, each.angle, each.kind) for each in things])
        self.picture(self.label, 16, 14, self.label.width)
        if preview:
            self.picture(preview, WIDTH - 136, 14, 120)

    def picture(self, texture, left, top, width):
        across, down = width / 2, width / 2 * texture.height / texture.width
        texture.use()
        self.sprites([(left + across, top + down, across, down, 0, 5)])

    def sprites(self, rows):
        self.buffer.write(np.float32(rows))
        self.quads.render(vertices=4, instances=len(rows))


def open_window(headless):
    if headless:
        os.environ["SDL_VIDEODRIVER"] = "dummy"
    pygame.display.init()
    pygame.font.init()
    if headless:
        ctx = ts.create_context()
        ctx.simple_framebuffer((WIDTH, HEIGHT)).use()
        return ctx
    if pygame.display.get_driver() == "offscreen":  # what SDL falls back to, and nobody could see or quit
        sys.exit("There is no display. Try --headless.")
    pygame.display.gl_set_attribute(pygame.GL_CONTEXT_PROFILE_MASK, pygame.GL_CONTEXT_PROFILE_CORE)
    pygame.display.gl_set_attribute(pygame.GL_CONTEXT_FORWARD_COMPATIBLE_FLAG, sys.platform == "darwin")
    pygame.display.set_caption("Gem Run")
    for major, minor in (4, 3), (4, 1), (3, 3):  # the first has compute shaders, and a Mac has the second
        pygame.display.gl_set_attribute(pygame.GL_CONTEXT_MAJOR_VERSION, major)
        pygame.display.gl_set_attribute(pygame.GL_CONTEXT_MINOR_VERSION, minor)
        with contextlib.suppress(pygame.error):
            pygame.display.set_mode((WIDTH, HEIGHT), pygame.OPENGL | pygame.DOUBLEBUF)
            return moderngl.create_context()
    sys.exit("No OpenGL 3.3 window could be opened. Try --headless, or run `tensel doctor`.")


def main(options):
    ctx = open_window(options.headless)
    painter, game, clock = Painter(ctx), Game(options.seed), pygame.time.Clock()
    camera = faces = None
    if options.model:
        camera = ts.Camera(ctx, options.source, mirror=True, loop=True, stepped=options.headless)
        faces = vision.FaceDetector(ctx, options.model, smoothing=0.3, reproject=True).prepare(camera)
    aim, rest, best = (WIDTH / 2, HEIGHT / 2), None, 0

    for frame in itertools.count(1):
        dt = 1 / 60 if options.headless else min(clock.tick(60) / 1000, 0.05)
        events = pygame.event.get()
        keys = {event.key for event in events if event.type == pygame.KEYDOWN}
        if pygame.K_SPACE in keys:
            game = Game()

        is_paused = False
        if faces:
            camera.update()
            faces.update(camera, options.budget)
            is_paused = not faces.result
            if faces.result:
                nearest = max(faces.result, key=lambda face: face.box[2] - face.box[0])
                centre = np.divide(nearest.center, camera.size)
                rest = centre if rest is None or pygame.K_c in keys else rest
                aim = (0.5 + REACH * (centre - rest)) * (WIDTH, HEIGHT)
        elif pygame.mouse.get_focused():
            aim = pygame.mouse.get_pos()

        game.update(0 if is_paused else dt, aim)
        best = max(best, game.score)
        state = f"Lives {game.lives}" if game.lives else "Game over: press Space"
        text = f"Gems {game.score}    Best {best}    {'Show your face' if is_paused else state}"
        painter.draw(game, text, camera and camera.texture)
        if frame == options.frames or pygame.K_ESCAPE in keys or any(e.type == pygame.QUIT for e in events):
            break
        if not options.headless:
            pygame.display.flip()

    if options.output:
        ts.save_image(ctx.fbo, options.output)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("source", nargs="?", default="0", help="a webcam index, a video or a picture")
    parser.add_argument("--model", help="a face detector, or a folder that holds one")
    parser.add_argument("--budget", type=float, default=6, help="milliseconds a frame for the network")
    parser.add_argument("--seed", type=int, help="makes the first game repeatable")
    parser.add_argument("--headless", action="store_true", help="open no window")
    parser.add_argument("--frames", type=int, help="stop after this many; 120 if headless")
    parser.add_argument("-o", "--output", help="save the last frame")
    options = parser.parse_args()
    inputs = [os.path.realpath(os.path.expanduser(name)) for name in (options.source, options.model) if name]
    if options.output and os.path.realpath(os.path.expanduser(options.output)) in inputs:
        parser.error("-o would destroy an input; name another file")
    if options.frames is not None and options.frames < 1:
        parser.error("--frames must be at least 1")
    options.frames = options.frames or (120 if options.headless else None)
    try:
        main(options)
    except (ts.TenselError, pygame.error, OSError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
