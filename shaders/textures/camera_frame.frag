// Turns a frame with its top row first into an upright RGB one. Defines: MIRROR.

layout(binding = 0) uniform sampler2D frame;
// x is how many texels a pixel takes: 1, or 3 that hold one channel each. y is 1 for RGB, and 0 for BGR.
uniform ivec4 words[1];
layout(location = 0) out vec4 color;

vec4 texel(int x, int y) {
    return texelFetch(frame, ivec2(x, y), 0);
}

void main() {
    int texels = words[0].x;
    ivec2 size = textureSize(frame, 0);
    ivec2 pixel = ivec2(gl_FragCoord.xy);
    int x = MIRROR == 1 ? size.x - texels * (pixel.x + 1) : texels * pixel.x;
    int y = size.y - 1 - pixel.y;
    vec4 first = texel(x, y);
    vec3 sent = texels == 1 ? first.rgb : vec3(first.r, texel(x + 1, y).r, texel(x + 2, y).r);
    color = vec4(words[0].y == 1 ? sent : sent.bgr, 1.0);
}
