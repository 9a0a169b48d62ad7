// A filter's result, moved along a trail.
//
// Where the trail leads to another colour than is here now, the place was uncovered or has changed. It then
// takes the result of a place nearby that had this colour. What difference is left is added, as far as the
// filter keeps colours there: an upscaler does, and a style network does not.
#include "vision/picture.glsl"

layout(binding = 1) uniform sampler2D then;
layout(binding = 2) uniform sampler2D source;
layout(binding = 3) uniform sampler2D trail;
SETTING(2, about_then);

const float SAME = 0.06, DIFFERENT = 0.2;
const int TAPS = 12;
const mat2 TURN = 1.45 * mat2(-0.737, 0.675, -0.675, -0.737);  // a spiral, by the golden angle

void main() {
    vec4 about = VALUE(about_then);
    vec3 colour = picture_at(place);
    vec2 origin = place - textureLod(trail, place, 0.0).xy, best = origin, arm = vec2(1.5, 0.0);
    vec3 change = colour - look(then, about, origin).rgb;
    float least = length(change);
    for (int tap = 0; tap < TAPS && least > (tap == 0 ? DIFFERENT : SAME); ++tap) {
        vec2 guess = origin + arm / abs(about.xy);
        vec3 left = colour - look(then, about, guess).rgb;
        bool is_better = length(left) < least - SAME;
        best = is_better ? guess : best;
        change = is_better ? left : change;
        least = is_better ? length(left) : least;
        arm = TURN * arm;
    }
    color = textureLod(source, best, 0.0);
    float keeps = 1.0 - smoothstep(DIFFERENT, 2.0 * DIFFERENT, distance(color.rgb, colour - change));
    color.rgb += least > SAME ? change * keeps * smoothstep(SAME, DIFFERENT, least) : vec3(0.0);
}
