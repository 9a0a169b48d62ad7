// Stands for a host's own drawing: work in every pixel that no compiler can shorten.
uniform ivec4 words[1];
#define trips words[0].x
out vec4 colour;

void main() {
    colour = fract(gl_FragCoord.xyxy * vec4(0.011, 0.013, 0.017, 0.019));
    for (int trip = 0; trip < trips; trip++) colour = fract(colour.yzwx * 1.7 + colour);
}
