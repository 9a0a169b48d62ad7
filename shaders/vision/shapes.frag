// Smooth lines, plates and letters, with premultiplied alpha.
#include "vision/shapes.glsl"

layout(binding = 1) uniform sampler2D font;

in vec2 local;
flat in vec4 paint;
flat in vec3 shape;
layout(location = 0) out vec4 color;

void main() {
    vec2 reach = vec2(dFdx(local.x), dFdy(local.y)) / 4.0;
    float ink = 0.0;
    for (int tap = 0; tap < 4; ++tap) {
        ink += textureLod(font, local + reach * (2.0 * vec2(tap & 1, tap >> 1) - 1.0), 0.0).r / 4.0;
    }
    float gap = length(vec2(local.x - clamp(local.x, 0.0, shape.z), local.y));
    float stroke = clamp(shape.y + 0.5 - gap, 0.0, min(2.0 * shape.y, 1.0));
    color = vec4(paint.rgb, 1.0) * paint.a * (shape.x == STROKE ? stroke : shape.x == GLYPH ? ink : 1.0);
}
