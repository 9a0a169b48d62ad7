// Bilinear on the left of the divider and the network on its right, each with a label.
uniform sampler2D small;
uniform sampler2D upscaled;
uniform sampler2D labels;  // two of one size, side by side
uniform float divider;     // in pixels
uniform vec2 resolution;
in vec2 uv;
out vec4 pixel;

void main() {
    float offset = gl_FragCoord.x - divider;
    vec3 colour = offset < 0.0 ? textureLod(small, uv, 0.0).rgb : textureLod(upscaled, uv, 0.0).rgb;

    vec2 label_size = vec2(textureSize(labels, 0));
    float margin = floor(0.4 * label_size.y);
    vec2 at = vec2(offset - sign(offset) * margin + 0.5 * label_size.x, resolution.y - margin - gl_FragCoord.y);
    if (abs(offset) > margin && all(greaterThan(at, vec2(0.0))) && all(lessThan(at, label_size))) {
        colour = mix(0.3 * colour, vec3(1.0), texelFetch(labels, ivec2(at), 0).r);
    }
    pixel = vec4(abs(offset) < 1.0 ? vec3(1.0) : colour, 1.0);
}
