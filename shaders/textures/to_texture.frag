// One fragment for each pixel of the target. Defines: CHANNELS (read for each tap), BUFFER_TEXTURE.
#define WORDS 15
#include "textures/resample.glsl"

#define COVERED FLOATS(6)
#define CORNER words[14].xy

#if BUFFER_TEXTURE
layout(binding = 0) uniform usamplerBuffer elements;
#define ELEMENT(index) texelFetch(elements, index).x
#else
layout(std430, binding = 0) readonly buffer Tensor { uint elements[]; };
#define ELEMENT(index) elements[index]
#endif

layout(location = 0) out vec4 stored;

vec4 fetch(ivec2 texel) {
    ivec4 index = CHANNEL_OFFSETS + texel.x * STRIDES.x + texel.y * STRIDES.y;
    uvec4 bits = uvec4(0u);
    for (int channel = 0; channel < CHANNELS; ++channel) bits[channel] = ELEMENT(index[channel]);
    return ELEMENT_TYPE == FLOAT_ELEMENTS ? uintBitsToFloat(bits)
        : ELEMENT_TYPE == SIGNED_ELEMENTS ? vec4(ivec4(bits))
        : vec4(bits);
}

void main() {
    vec2 first, fraction;
    ivec2 pixel = ivec2(gl_FragCoord.xy) - CORNER;
    locate(ivec2(pixel.x, OTHER_ORDER(pixel.y)), first, fraction);
#if PATH == GENERAL
    vec2 corner = first + fraction;
    if (any(lessThan(corner, COVERED.xy)) || any(greaterThanEqual(corner, COVERED.zw))) discard;
#endif

    vec4 color = pick(resample(first, fraction)) * SCALE + BIAS;
    if (PATH == GENERAL) color = mix(color, decode_srgb(color), IS_GAMMA);
    stored = mix(color, CONSTANT, lessThan(PICK, ivec4(0)));
}
