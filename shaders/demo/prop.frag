// A glossy, banded surface.
#include "demo/world.glsl"
#include "demo/patterns.glsl"

uniform vec3 colour;
uniform vec3 accent;
uniform vec2 bands;
in vec3 world_position;
in vec3 world_normal;
in vec2 pattern;
out vec4 pixel;

void main() {
    vec3 normal = normalize(world_normal);
    vec3 to_eye = normalize(eye - world_position);
    vec3 paint = mix(colour, accent, 0.5 + 0.5 * wave(dot(pattern, bands) + 0.25));
    float facing = clamp(dot(normal, to_eye), 0.0, 1.0);
    vec3 lamp = normalize(axes * vec3(-0.6, 0.6, 0.55));
    vec3 lighting = 0.2 + 0.3 * zenith + 0.62 * max(dot(normal, lamp), 0.0)
        + 0.5 * horizon * max(dot(normal, light), 0.0);
    float gloss = pow(max(dot(normal, normalize(lamp + to_eye)), 1e-3), 70.0);
    float rim = (1.0 - facing) * (1.0 - facing) * (1.0 - facing);
    pixel = vec4(paint * lighting + 0.45 * gloss + 0.25 * rim * horizon, 1.0);
}
