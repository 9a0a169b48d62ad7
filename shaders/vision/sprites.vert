// One triangle for each row of the table. It is drawn as a rectangle whose last two corners are the same.
#include "vision/in_view.glsl"

layout(binding = 1) uniform sampler2D table;
out vec2 place;

void main() {
    vec4 corner = texelFetch(table, ivec2(min(gl_VertexID, 2), gl_InstanceID), 0);
    place = vec2(corner.z, 1.0 - corner.w);
    gl_Position = in_view(corner.xy);
}
