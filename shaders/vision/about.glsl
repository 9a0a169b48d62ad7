// `about` describes a picture of the host's: its size, whether sampling decodes sRGB, and whether it is grey.
// The height is negative where the top row comes first in memory.

// Where the picture's place `at` is in its texture. The copy of a framebuffer fills only a corner of that.
vec2 in_texture(sampler2D source, vec4 about, vec2 at) {
    vec2 size = abs(about.xy), texel = at * about.xy + max(-about.xy, 0.0);
    return clamp(texel, vec2(0.5), size - 0.5) / vec2(textureSize(source, 0));
}
