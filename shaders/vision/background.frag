// The people of the picture in front of a backdrop: its own blur, another picture or a colour.
#include "vision/picture.glsl"
#include "vision/edges.glsl"

layout(binding = 2) uniform sampler2D backdrop;
SETTING(2, about_backdrop);
SETTING(3, ways);
SETTING(4, plain);

#define BACKDROP_SHARE VALUE(ways).xy
#define KIND int(VALUE(ways).z)
const int PLAIN = 0, BLURRED = 1;

void main() {
    vec3 colour = picture_at(place);
    vec4 seen = look(backdrop, VALUE(about_backdrop), 0.5 + (place - 0.5) * BACKDROP_SHARE);
    vec4 behind = KIND == PLAIN ? vec4(VALUE(plain).rgb, 1.0) * VALUE(plain).a
                                : vec4(seen.rgb / (KIND == BLURRED ? seen.a : 1.0), 1.0);
    color = mix(behind, vec4(colour, 1.0), coverage(colour));
}
