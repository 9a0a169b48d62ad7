// The host's velocities in the place of a search, with how well each fits the two pictures.
#include "motion/common.glsl"

layout(binding = 0) uniform sampler2D velocity;
layout(binding = 1) uniform sampler2D now;
layout(binding = 2) uniform sampler2D before;
SETTING(1, about_velocity);

void main() {
    vec2 moved = upright_velocity(hosts(velocity, VALUE(about_velocity), place), VALUE(about_velocity));
    color = patch_of(moved, unlikeness(AT(now, place).rgb, AT(before, place - moved).rgb));
}
