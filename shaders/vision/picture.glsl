// Reads the host's pictures.
#include "vision/about.glsl"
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

vec4 look(sampler2D source, vec4 about, vec2 at) {
    return as_stored(textureLod(source, in_texture(source, about, at), 0.0), about);
}

vec3 picture_at(vec2 at) {
    return look(picture, VALUE(about_picture), at).rgb;
}
