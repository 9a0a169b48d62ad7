// A copy of the same size.
#include "vision/picture.glsl"

void main() {
    color = as_stored(texelFetch(picture, ivec2(gl_FragCoord.xy), 0), VALUE(about_picture));
}
