// Nothing but multiply-adds, 384 in each trip. Each takes two other values than the one that it replaces:
// a compiler runs separate chains one after another, which would measure their latency.
#if FEEDBACK
flat out float total;
#define THREAD gl_VertexID
#else
layout(local_size_x = 64) in;
layout(std430, binding = 0) writeonly buffer Results { float results[]; };
#define THREAD gl_GlobalInvocationID.x
#define total results[THREAD]
#endif
uniform ivec4 words[1];
#define trips words[0].x
#define factor intBitsToFloat(words[0].y)

void main() {
    float values[12];
    for (int i = 0; i < 12; i++) values[i] = float(THREAD) + float(i);
    for (int trip = 0; trip < trips; trip++) {
        UNROLL(turn, 32) {
            UNROLL(i, 12) {
                values[i] = values[(i + 1) % 12] * factor + values[(i + 2) % 12];
            }
        }
    }
    for (int i = 1; i < 12; i++) values[0] += values[i];
    total = values[0];
}
