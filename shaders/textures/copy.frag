// A copy of the same size, as a draw. It also serves for a texture that no framebuffer can hold.
#ifndef FLIPS
#define FLIPS 0
#endif

layout(binding = 0) uniform sampler2D picture;
layout(location = 0) out vec4 color;

void main() {
    ivec2 texel = ivec2(gl_FragCoord.xy);
    if (FLIPS == 1) texel.y = textureSize(picture, 0).y - 1 - texel.y;
    color = texelFetch(picture, texel, 0);
}
