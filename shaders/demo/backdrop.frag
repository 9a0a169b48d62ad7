// The sky, the mountains and the floor; with SHADOW, the floor in shade.
#include "demo/world.glsl"
#include "demo/patterns.glsl"

uniform vec2 resolution;
uniform vec3 sun;
uniform vec3 tile;
uniform float tiles_per_metre;
out vec4 pixel;

const float TURN = 6.2831853;
const float COURT_RADIUS = 13.0;

float zigzag(float x) {
    return abs(fract(x) - 0.5);
}

float ridge(float turns, float phase) {
    return zigzag(turns * 9.0 + phase) + 0.55 * zigzag(turns * 23.0 + 2.0 * phase)
        + 0.2 * zigzag(turns * 61.0 + 3.0 * phase);
}

vec3 sky(vec3 ray) {
    vec3 colour = mix(horizon, zenith, smoothstep(-0.05, 0.42, ray.y));
    float from_sun = distance(ray, sun);
    colour += vec3(0.4, 0.27, 0.1) / (1.0 + 30.0 * from_sun * from_sun);
    colour = mix(colour, vec3(1.0, 0.96, 0.78), inside(0.075 - from_sun));
    float turns = atan(ray.z, ray.x) / TURN;
    colour = mix(colour, mix(horizon, zenith, 0.35), inside(0.02 + 0.19 * ridge(turns, 0.1) - ray.y));
    colour = mix(colour, mix(horizon, zenith, 0.62), inside(0.13 * ridge(turns, 0.47) - ray.y));
    return mix(colour, 0.85 * mix(horizon, zenith, 0.8), inside(0.07 * ridge(turns, 0.83) - 0.008 - ray.y));
}

vec3 ground(vec3 ray, float sunlight) {
    float range = eye.y / max(-ray.y, 1e-3);
    vec2 spot = eye.xz + ray.xz * range;
    float radius = length(spot);
    vec2 cell = 0.5 * tiles_per_metre * spot;
    vec3 colour = mix(tile, vec3(0.93, 0.82, 0.74), 0.5 + 0.5 * wave(cell.x) * wave(cell.y));
    vec3 rings = mix(tile, 0.9 * horizon, 0.5 + 0.5 * wave(radius * 2.5));
    colour = mix(colour, rings, inside(2.6 - radius));
    colour = mix(colour, vec3(1.0, 0.78, 0.35), inside(0.06 - abs(radius - 2.6)));
    colour = mix(colour, 0.8 * horizon, inside(radius - COURT_RADIUS + 0.5));
    vec3 sea = mix(0.75 * zenith, horizon, 0.3 + 0.07 * wave(radius * 0.2));
    colour = mix(colour, sea, inside(radius - COURT_RADIUS));
    colour *= mix(vec3(0.48, 0.46, 0.62), vec3(1.0), sunlight);
    return mix(colour, horizon, 0.75 * range / (range + 70.0));
}

void main() {
    vec3 ray = normalize(axes * vec3((2.0 * gl_FragCoord.xy / resolution - 1.0) / lens, -1.0));
#ifdef SHADOW
    pixel = vec4(ground(ray, 0.0), 1.0);
#else
    pixel = vec4(mix(ground(ray, 1.0), sky(ray), inside(ray.y + 0.004)), 1.0);
#endif
}
