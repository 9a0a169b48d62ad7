// Displacements are in texture coordinates: where a thing is now, minus where it was.
#include "vision/about.glsl"
#include "vision/settings.glsl"

in vec2 place;
layout(location = 0) out vec4 color;

#define AT(source, where) textureLod(source, where, 0.0)

const float TO_CHANNEL = 0.6;  // from a distance between colours to about the difference of one channel
const float MISMATCH = 0.07;

float unlikeness(vec3 a, vec3 b) {
    return TO_CHANNEL * distance(a, b);
}

// A patch's displacement, how unlike its two places are, and whether that counts as no match at all.
vec4 patch_of(vec2 moved, float error) {
    return vec4(moved, error, float(error > MISMATCH));
}

// Zero in place of NaN and infinity. It goes by the bits, since a driver may take isnan to be false.
vec4 finite(vec4 value) {
    return mix(value, vec4(0.0), equal(floatBitsToUint(value) & 0x7F800000u, uvec4(0x7F800000u)));
}

vec4 hosts(sampler2D source, vec4 about, vec2 at) {
    return finite(AT(source, in_texture(source, about, at)));
}

// Where the top row comes first, texture coordinates grow downwards.
vec2 upright_velocity(vec4 texel, vec4 about) {
    return clamp(texel.xy, -2.0, 2.0) * sign(about.xy);
}
