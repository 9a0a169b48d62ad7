// The picture, opaque.
#include "vision/picture.glsl"

void main() {
    color = vec4(picture_at(place), 1.0);
}
