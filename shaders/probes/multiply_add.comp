// Nothing but multiply-adds, in enough independent chains to hide their latency: 384 in each trip.
layout(local_size_x = 64) in;
layout(std430, binding = 0) writeonly buffer Results { vec4 results[]; };
uniform int trips;
uniform vec2 terms;

void main() {
    vec4 a = vec4(gl_GlobalInvocationID.x) + vec4(0, 1, 2, 3), b = a + 4.0, c = a + 8.0;
    for (int trip = 0; trip < trips; trip++) {
        UNROLL(i, 32) {
            a = a * terms.x + terms.y;
            b = b * terms.x + terms.y;
            c = c * terms.x + terms.y;
        }
    }
    results[gl_GlobalInvocationID.x] = a + b + c;
}
