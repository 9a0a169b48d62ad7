// From pixels of the viewport, counted from its top left, to clip space.
#include "vision/settings.glsl"

SETTING(0, view_size_and_up);  // up is -1 where the target's top row comes first

vec4 in_view(vec2 pixel) {
    vec3 view = VALUE(view_size_and_up).xyz;
    return vec4((pixel / view.xy * 2.0 - 1.0) * vec2(1.0, -view.z), 0.0, 1.0);
}
