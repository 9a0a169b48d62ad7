// A picture with its own alpha and a smooth outline, premultiplied.
#include "vision/picture.glsl"

SETTING(2, opacity);

// It premultiplies before it filters, so that the colour of a clear texel never shows.
vec4 filtered(vec2 at, vec4 about) {
    vec2 size = abs(about.xy), texel = at * about.xy + max(-about.xy, 0.0) - 0.5, first = floor(texel);
    vec4 sum = vec4(0.0);
    for (int tap = 0; tap < 4; ++tap) {
        vec2 near = first + vec2(tap & 1, tap >> 1), weight = 1.0 - abs(texel - near);
        vec4 seen = as_stored(texelFetch(picture, ivec2(clamp(near, vec2(0.0), size - 1.0)), 0), about);
        sum += vec4(seen.rgb, 1.0) * clamp(seen.a, 0.0, 1.0) * weight.x * weight.y;
    }
    return sum;
}

void main() {
    vec4 about = VALUE(about_picture), sum = vec4(0.0);
    vec2 across = dFdx(place), down = dFdy(place);
    vec2 texels = vec2(length(across * about.xy), length(down * about.xy));
    ivec2 taps = ivec2(clamp(texels + 0.5, 1.0, 8.0));
    for (int y = 0; y < taps.y; ++y) {
        for (int x = 0; x < taps.x; ++x) {
            vec2 within = (vec2(x, y) + 0.5) / vec2(taps) - 0.5;
            sum += filtered(place + within.x * across + within.y * down, about);
        }
    }
    vec2 pixel = max(sqrt(across * across + down * down), 1e-9);
    vec2 inside = clamp(min(place, 1.0 - place) / pixel + 0.5, 0.0, 1.0);
    color = sum / float(taps.x * taps.y) * inside.x * inside.y * VALUE(opacity).x;
}
