// One rectangle around each row of the table.
#include "vision/in_view.glsl"
#include "vision/shapes.glsl"

layout(binding = 0) uniform sampler2D table;

out vec2 local;  // a stroke's pixels along and across itself, a ring's from its centre, or texels of the sheet
flat out vec4 paint;
flat out vec3 shape;  // kind, half the width, and the length or a ring's radius

void main() {
    vec4 ends = texelFetch(table, ivec2(0, gl_InstanceID), 0);
    vec4 details = texelFetch(table, ivec2(2, gl_InstanceID), 0);
    vec2 corner = vec2(gl_VertexID & 1, gl_VertexID >> 1);
    paint = texelFetch(table, ivec2(1, gl_InstanceID), 0);
    shape = vec3(details.xy, distance(ends.xy, ends.zw));

    vec2 pixel = mix(ends.xy, ends.zw, corner);
    local = vec2(1.0, details.y) + details.zw * corner;
    if (details.x == STROKE) {
        vec2 along = shape.z > 1e-4 ? (ends.zw - ends.xy) / shape.z : vec2(1.0, 0.0);
        float reach = details.y + 1.0;
        local = mix(vec2(-reach), vec2(shape.z + reach, reach), corner);
        pixel = ends.xy + along * local.x + vec2(-along.y, along.x) * local.y;
    } else if (details.x == RING) {
        shape.z = details.z;
        local = (2.0 * corner - 1.0) * (details.z + details.y + 1.0);
        pixel = ends.xy + local;
    }
    gl_Position = in_view(pixel);
}
