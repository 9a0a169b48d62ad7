// A Gaussian along one axis.
#include "vision/settings.glsl"

layout(binding = 0) uniform sampler2D source;
SETTING(1, axis_and_sigma);
layout(location = 0) out vec4 color;

void main() {
    vec3 setting = VALUE(axis_and_sigma).xyz;
    ivec2 last = textureSize(source, 0) - 1;
    vec4 sum = vec4(0.0);
    float total = 0.0;
    for (int tap = -7; tap <= 7; ++tap) {
        float weight = exp(-0.5 * float(tap * tap) / (setting.z * setting.z));
        ivec2 texel = ivec2(gl_FragCoord.xy) + tap * ivec2(setting.xy);
        sum += weight * texelFetch(source, clamp(texel, ivec2(0), last), 0);
        total += weight;
    }
    color = sum / total;
}
