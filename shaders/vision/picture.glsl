// Reads the host's pictures. `about` is the size, whether sampling decodes sRGB, and whether it is grey.
#include "vision/settings.glsl"

layout(binding = 0) uniform sampler2D picture;
SETTING(1, about_picture);
in vec2 place;
layout(location = 0) out vec4 color;

vec4 as_stored(vec4 texel, vec4 about) {
    if (about.z != 0.0) {
        vec3 curve = 1.055 * pow(max(texel.rgb, 0.0031308), vec3(1.0 / 2.4)) - 0.055;
        texel.rgb = mix(texel.rgb * 12.92, curve, greaterThan(texel.rgb, vec3(0.0031308)));
    }
    return about.w != 0.0 ? texel.rrra : texel;
}

// The copy of a framebuffer fills only a corner of its texture.
vec4 look(sampler2D source, vec4 about, vec2 at) {
    vec2 texel = clamp(at * about.xy, vec2(0.5), about.xy - 0.5);
    return as_stored(textureLod(source, texel / vec2(textureSize(source, 0)), 0.0), about);
}

vec3 picture_at(vec2 at) {
    return look(picture, VALUE(about_picture), at).rgb;
}
