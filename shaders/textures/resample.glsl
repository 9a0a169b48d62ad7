// Resampling and channel arithmetic for both directions. _textures/uniforms.py packs `words`.
//
// Every filter is the mean of the source over a box around the destination pixel's centre: one texel wide
// for "linear" and "warp", as wide as that pixel for "area", and moved onto a whole texel for "nearest".
//
// PATH is GENERAL, or a short cut for float tensors without a change of colour space: ONE_TAP or FOUR_TAPS.
// llvmpipe runs both sides of every branch, so only what is compiled out saves time there.

#include "include/dialect.glsl"

uniform ivec4 words[WORDS];

#define FLOATS(index) intBitsToFloat(words[index])

// The box's low corner is an affine function of the pixel. The coarse part has so few bits that it is exact,
// which keeps the weights accurate in large pictures.
#define COARSE_MATRIX mat2(FLOATS(0))
#define FINE_MATRIX mat2(FLOATS(1))
#define COARSE_OFFSET FLOATS(2).xy
#define FINE_OFFSET FLOATS(2).zw
#define BOX FLOATS(3).xy
#define BLENDS FLOATS(3).z
#define BOX_WEIGHT FLOATS(3).w
#define TAPS words[4].xy
#define TAP_STEP words[4].zw
#define FIRST_TEXEL words[5].xy
#define LAST_TEXEL words[5].zw
// words[6] is the part of the destination that has a source; each direction has its own form of it.

// Destination channel i is channel PICK[i] of the source, times SCALE, plus BIAS.
#define PICK words[7]
#define SCALE FLOATS(8)
#define BIAS FLOATS(9)
#define CONSTANT FLOATS(10)
#define IS_GAMMA bvec4(words[11])

// Where the tensor's channels and pixels are in its buffer.
#define CHANNEL_OFFSETS words[12]
#define STRIDES words[13].xy
#define ELEMENT_TYPE (PATH == GENERAL ? words[13].w : FLOAT_ELEMENTS)
// From a row in the picture's memory to its number from the top, or back. words[13].z is the top row.
#define OTHER_ORDER(row) abs(words[13].z - (row))
const int FLOAT_ELEMENTS = 0;
const int SIGNED_ELEMENTS = 1;

vec4 fetch(ivec2 texel);

// The texel that the box begins in, and how far into it.
void locate(ivec2 pixel, out vec2 first, out vec2 fraction) {
    precise vec2 coarse = COARSE_MATRIX * vec2(pixel) + COARSE_OFFSET;
    precise vec2 rest = (coarse - floor(coarse)) + (FINE_MATRIX * vec2(pixel) + FINE_OFFSET);
    first = floor(coarse) + floor(rest);
    fraction = rest - floor(rest);
}

vec4 resample(vec2 first, vec2 fraction) {
    fraction *= BLENDS;
    ivec2 corner = ivec2(clamp(first, -1e5, 1e5));
#if PATH == ONE_TAP
    return fetch(clamp(corner, FIRST_TEXEL, LAST_TEXEL));
#elif PATH == FOUR_TAPS
    ivec2 low = clamp(corner, FIRST_TEXEL, LAST_TEXEL), high = clamp(corner + 1, FIRST_TEXEL, LAST_TEXEL);
    vec4 upper = mix(fetch(low), fetch(ivec2(high.x, low.y)), fraction.x);
    vec4 lower = mix(fetch(ivec2(low.x, high.y)), fetch(high), fraction.x);
    return mix(upper, lower, fraction.y);
#else
    vec4 sum = vec4(0.0);
    ivec2 tap = ivec2(0);
    // One loop for both axes, tested at its end: llvmpipe pays for every entry and every test.
    do {
        vec2 overlap = min(fraction + BOX, vec2(tap + 1)) - max(fraction, vec2(tap));
        vec4 value = fetch(clamp((corner + tap) * TAP_STEP + (TAP_STEP >> 1), FIRST_TEXEL, LAST_TEXEL));
        // An infinite texel outside the box must not turn the sum into NaN.
        sum += mix(vec4(0.0), value * (overlap.x * overlap.y), bvec4(min(overlap.x, overlap.y) > 0.0));
        tap = tap.x + 1 < TAPS.x ? ivec2(tap.x + 1, tap.y) : ivec2(0, tap.y + 1);
    } while (tap.y < TAPS.y);
    return sum * BOX_WEIGHT;
#endif
}

vec4 pick(vec4 source) {
    bvec4 is_odd = bvec4(PICK & 1);
    return mix(mix(source.xxxx, source.yyyy, is_odd), mix(source.zzzz, source.wwww, is_odd), bvec4(PICK & 2));
}

vec4 encode_srgb(vec4 light) {
    vec4 curve = 1.055 * pow(max(light, 0.0031308), vec4(1.0 / 2.4)) - 0.055;
    return mix(light * 12.92, curve, greaterThan(light, vec4(0.0031308)));
}

vec4 decode_srgb(vec4 coded) {
    vec4 curve = pow((max(coded, 0.04045) + 0.055) / 1.055, vec4(2.4));
    return mix(coded / 12.92, curve, greaterThan(coded, vec4(0.04045)));
}
