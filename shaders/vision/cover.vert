// One rectangle. `place` runs from 0 to 1 across it.
#include "vision/settings.glsl"

SETTING(0, corners);
out vec2 place;

void main() {
    place = vec2(gl_VertexID & 1, gl_VertexID >> 1);
    gl_Position = vec4(mix(VALUE(corners).xy, VALUE(corners).zw, place), 0.0, 1.0);
}
