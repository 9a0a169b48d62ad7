// Turns a frame as OpenCV gives it, BGR with the top row first, into an upright RGB one. Defines: MIRROR.

layout(binding = 0) uniform sampler2D frame;
layout(location = 0) out vec4 color;

void main() {
    ivec2 pixel = ivec2(gl_FragCoord.xy);
    ivec2 opposite = textureSize(frame, 0) - 1 - pixel;
    color = vec4(texelFetch(frame, ivec2(MIRROR == 1 ? opposite.x : pixel.x, opposite.y), 0).bgr, 1.0);
}
