// One invocation for each pixel of the tensor. Defines: CHANNELS (written by each), SRGB_TEXTURE, LAYERED.
// With FEEDBACK, one for each element of whole rows. KEEPS then says that some are of other channels.
#define WORDS 18
#include "textures/resample.glsl"

#define CONTENT words[6]
#define IS_DECODED bvec4(words[14])
#define INTEGER_RANGE FLOATS(15).xy
#define IS_WARP (PATH == GENERAL && FLOATS(15).z != 0.0)
#define FADES (FLOATS(15).w != 0.0)
#define BAND words[16]
#define FIRST_ROW words[17].x
#define IS_FINITE (words[17].y != 0)
#define LAYER words[17].z

#if LAYERED
layout(binding = 0) uniform sampler2DArray picture;
#define IN_PICTURE(x, y) ivec3(x, y, LAYER)
#else
layout(binding = 0) uniform sampler2D picture;
#define IN_PICTURE(x, y) ivec2(x, y)
#endif

vec4 fetch(ivec2 texel) {
    vec4 color = texelFetch(picture, IN_PICTURE(texel.x, OTHER_ORDER(texel.y)), 0);
#if SRGB_TEXTURE
    // The fetch has decoded the colours, approximately; rounding brings back the stored bytes.
    color = mix(color, roundEven(encode_srgb(color) * 255.0) / 255.0, IS_DECODED);
#endif
    return color;
}

uvec4 to_elements(vec4 values) {
    vec4 whole = mix(clamp(roundEven(values), INTEGER_RANGE.x, INTEGER_RANGE.y), vec4(0.0), isnan(values));
    return ELEMENT_TYPE == FLOAT_ELEMENTS ? floatBitsToUint(values)
        : ELEMENT_TYPE == SIGNED_ELEMENTS ? uvec4(ivec4(whole))
        : uvec4(whole);
}

// OpenCV's warp of bytes gives bytes, and rounds a half up. Its weights make multiples of 1/1024.
vec4 finish_warp(vec4 color, vec2 corner) {
    vec2 inside = clamp(min(corner, vec2(LAST_TEXEL) - corner) + 1.0, 0.0, 1.0);
    color = mix(CONSTANT, color, FADES ? inside.x * inside.y : 1.0);
    return floor(color * 255.0 + (0.5 + 0.5 / 1024.0)) / 255.0;
}

uvec4 elements_of(ivec2 pixel) {
    vec2 first, fraction;
    locate(pixel, first, fraction);
    if (IS_WARP) fraction = roundEven(fraction * 32.0) / 32.0;
    vec4 color = pick(resample(first, fraction));
    // By the exponent's bits, since a driver may take isnan and isinf to be false.
    bvec4 is_spoilt = equal(floatBitsToUint(color) & 0x7F800000u, uvec4(IS_FINITE ? 0x7F800000u : 1u));
    color = mix(color, vec4(0.0), is_spoilt);
    if (PATH == GENERAL) color = mix(color, encode_srgb(color), IS_GAMMA);
    if (IS_WARP) color = finish_warp(color, first + fraction);
    bool is_bar = any(lessThan(pixel, CONTENT.xy)) || any(greaterThanEqual(pixel, CONTENT.zw));
    return to_elements((is_bar ? CONSTANT : color) * SCALE + BIAS);
}

#if FEEDBACK
flat out uint element;
#if KEEPS
layout(binding = 1) uniform usamplerBuffer before;
#endif

void main() {
    int row = gl_VertexID / STRIDES.y, in_row = gl_VertexID - row * STRIDES.y;
    int column = CHANNELS == 1 && KEEPS == 0 ? in_row : in_row / STRIDES.x;
    uvec4 values = elements_of(BAND.xy + ivec2(column, FIRST_ROW + row));
#if KEEPS
    element = texelFetch(before, gl_VertexID).x;
#else
    element = values.x;
#endif
    for (int channel = 0; channel < CHANNELS; ++channel) {
        if (CHANNEL_OFFSETS[channel] == in_row - column * STRIDES.x) element = values[channel];
    }
}
#else
layout(local_size_x = GROUP_WIDTH, local_size_y = GROUP_HEIGHT) in;
layout(std430, binding = 0) writeonly buffer Tensor { uint elements[]; };

void main() {
    ivec2 local = ivec2(gl_GlobalInvocationID.xy) + ivec2(0, FIRST_ROW);
    if (any(greaterThanEqual(BAND.xy + local, BAND.zw))) return;
    uvec4 values = elements_of(BAND.xy + local);
    ivec4 index = CHANNEL_OFFSETS + local.x * STRIDES.x + local.y * STRIDES.y;
    for (int channel = 0; channel < CHANNELS; ++channel) elements[index[channel]] = values[channel];
}
#endif
