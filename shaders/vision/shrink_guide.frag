// The picture's colour and the mask, side by side at the mask's size.
#include "vision/picture.glsl"

layout(binding = 1) uniform sampler2D mask;
SETTING(2, texel_size);

void main() {
    vec2 reach = VALUE(texel_size).xy / 4.0;
    vec3 colour = (picture_at(place - reach) + picture_at(place + reach)) / 2.0;
    color = vec4(clamp(colour, 0.0, 1.0), textureLod(mask, place, 0.0).r);
}
