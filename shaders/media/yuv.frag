// Stores a picture as 8-bit YUV 4:2:0, in BT.601's video range.
// Defines: SRGB and SHRINKS, since llvmpipe would work on both sides of a branch.
//
// A texel holds four samples that lie side by side. The rows of Y come first, from the video's top. Each row
// after them has a row of U in its left half, and one of V in its right.
#include "vision/picture.glsl"

SETTING(2, counts);  // the rows of Y, the texels in a row of U, and the taps along each side of a sample
SETTING(3, to_picture);  // from a place in the video, in pixels from the top left: a scale and an offset

vec3 colour_at(vec2 pixel) {
    vec2 at = pixel * VALUE(to_picture).xy + VALUE(to_picture).zw;
    bool is_inside = all(lessThanEqual(abs(at - 0.5), vec2(0.5)));
    vec4 about = vec4(VALUE(about_picture).xy, SRGB, VALUE(about_picture).w);
    return is_inside ? clamp(look(picture, about, at).rgb, 0.0, 1.0) : vec3(0.0);
}

void main() {
    vec2 texel = floor(gl_FragCoord.xy), planes = VALUE(counts).xy;
    vec4 weights = vec4(65.481, 128.553, 24.966, 16.0);
    float side = 1.0;
    if (texel.y >= planes.x) {
        bool is_v = texel.x >= planes.y;
        weights = is_v ? vec4(112.0, -93.786, -18.214, 128.0) : vec4(-37.797, -74.203, 112.0, 128.0);
        texel -= vec2(is_v ? planes.y : 0.0, planes.x);
        side = 2.0;
    }
    // A sample is the mean of its square. Where that has four pixels, one bilinear tap gives it.
    int taps = SHRINKS == 1 ? int(VALUE(counts).z) : 1;
    vec4 sum = vec4(0.0);
    for (int tap = 0; tap < taps * taps; ++tap) {
        vec2 first = texel * vec2(4.0, 1.0) + (vec2(tap % taps, tap / taps) + 0.5) / float(taps);
        UNROLL(i, 4) {
            sum[i] += dot(colour_at(side * (first + vec2(i, 0.0))), weights.rgb);
        }
    }
    color = (sum / float(taps * taps) + weights.a) / 255.0;
}
