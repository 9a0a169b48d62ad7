// Smooth lines, rings, plates and text, with premultiplied alpha.
#include "vision/shapes.glsl"

layout(binding = 1) uniform sampler2D sheet;

in vec2 local;
flat in vec4 paint;
flat in vec3 shape;
layout(location = 0) out vec4 color;

void main() {
    float ink = textureLod(sheet, local / vec2(textureSize(sheet, 0)), 0.0).r;
    float gap = length(vec2(local.x - clamp(local.x, 0.0, shape.z), local.y));
    if (shape.x == RING) gap = abs(length(local) - shape.z);
    float stroke = clamp(shape.y + 0.5 - gap, 0.0, min(2.0 * shape.y, 1.0));
    color = vec4(paint.rgb, 1.0) * paint.a * (shape.x == PLATE ? 1.0 : shape.x == TEXT ? ink : stroke);
}
