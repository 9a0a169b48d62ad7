// Lengthens a trail by one frame's motion. A trail leads from each place back to one earlier frame, and its
// third channel is how unsure the least sure step was.
#include "motion/common.glsl"

layout(binding = 0) uniform sampler2D velocity;
layout(binding = 1) uniform sampler2D trail;
SETTING(1, about_velocity);
SETTING(2, is_begun_and_has_doubt);

void main() {
    vec4 latest = hosts(velocity, VALUE(about_velocity), place);
    vec2 moved = upright_velocity(latest, VALUE(about_velocity)), setting = VALUE(is_begun_and_has_doubt).xy;
    vec3 earlier = setting.x != 0.0 ? AT(trail, place - moved).xyz : vec3(0.0);
    color = vec4(moved + earlier.xy, max(latest.z * setting.y, earlier.z), 0.0);
}
