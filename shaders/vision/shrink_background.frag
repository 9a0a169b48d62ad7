// The picture, shrunk and weighted by how surely each part is background.
#include "vision/picture.glsl"

layout(binding = 1) uniform sampler2D mask;
SETTING(2, texel_size);
const float LEAST_WEIGHT = 0.002;  // deep inside a person there is no background to borrow

void main() {
    vec3 sum = vec3(0.0);
    for (int tap = 0; tap < 16; ++tap) {
        sum += picture_at(place + (vec2(tap & 3, tap >> 2) - 1.5) / 4.0 * VALUE(texel_size).xy);
    }
    float weight = max(1.0 - 2.0 * textureLod(mask, place, 0.0).r, LEAST_WEIGHT);
    color = vec4(sum / 16.0, 1.0) * weight;
}
