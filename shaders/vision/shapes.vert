// One rectangle around each row of the table.
#include "vision/settings.glsl"
#include "vision/shapes.glsl"

layout(binding = 0) uniform sampler2D table;
SETTING(0, view_size_and_up);  // up is -1 where the target's top row comes first

out vec2 local;  // a stroke's pixels along and across itself, or a glyph's place in the font
flat out vec4 paint;
flat out vec3 shape;  // kind, radius and length

void main() {
    vec4 ends = texelFetch(table, ivec2(0, gl_InstanceID), 0);
    vec4 details = texelFetch(table, ivec2(2, gl_InstanceID), 0);
    vec2 corner = vec2(gl_VertexID & 1, gl_VertexID >> 1);
    paint = texelFetch(table, ivec2(1, gl_InstanceID), 0);
    shape = vec3(details.xy, distance(ends.xy, ends.zw));

    vec2 pixel = mix(ends.xy, ends.zw, corner);
    local = vec2(mix(details.z, details.w, corner.x), corner.y);
    if (details.x == STROKE) {
        vec2 along = shape.z > 1e-4 ? (ends.zw - ends.xy) / shape.z : vec2(1.0, 0.0);
        float reach = details.y + 1.0;
        local = mix(vec2(-reach), vec2(shape.z + reach, reach), corner);
        pixel = ends.xy + along * local.x + vec2(-along.y, along.x) * local.y;
    }
    vec3 view = VALUE(view_size_and_up).xyz;
    gl_Position = vec4((pixel / view.xy * 2.0 - 1.0) * vec2(1.0, -view.z), 0.0, 1.0);
}
