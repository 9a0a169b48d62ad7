// Softmax, its logarithm, or layer normalisation, along lines of LENGTH elements. It goes through a line three
// times: for its top or mean, for the total of its powers or squares, and for the results.
//
// With ACROSS, an element is four neighbours on the line, of which the last may have spare lanes. A line has a
// TEAM of threads. Feedback needs two passes: one with TOTALS finds the two numbers of each line, and then a
// thread makes one result.
#include "include/kernel.glsl"
#include "code"

#if ACROSS
#define OR(v, i, other) mix(vec4(other), v, lessThan(ivec4(0, 1, 2, 3), ivec4(p_channels - 4 * (i))))
float largest_of(vec4 v) { return max(max(v.x, v.y), max(v.z, v.w)); }
float sum_of(vec4 v) { return v.x + v.y + v.z + v.w; }
#else
#define OR(v, i, other) (v)
#define largest_of(v) (v)
#define sum_of(v) (v)
#endif
#define READ(i) x(start + (i) * p_inner.x)
const float LOWEST = -3.4028234e38;

int outer, start, member = 0;

#if TEAM > 1
shared float parts[TEAM];

float joined(float own, bool takes_largest) {
    barrier();
    for (int width = TEAM / 2; width > 0; width /= 2) {
        if (member >= width && member < 2 * width) parts[member] = own;
        memoryBarrierShared();
        barrier();
        if (member < width) own = takes_largest ? max(own, parts[member + width]) : own + parts[member + width];
    }
    if (member == 0) parts[0] = own;
    memoryBarrierShared();
    barrier();
    return parts[0];
}
#else
#define joined(own, takes_largest) (own)
#endif

// What to take off each element, and what to scale or shift it by then.
vec2 measure() {
#if SOFTMAX
    x_type tops = OR(READ(member), member, LOWEST);
    for (int i = member + TEAM; i < LENGTH; i += TEAM) tops = max(tops, OR(READ(i), i, LOWEST));
    float centre = joined(largest_of(tops), true);
#elif CENTRES
    x_type sums = x_type(0.0);
    for (int i = member; i < LENGTH; i += TEAM) sums += READ(i);
    float centre = joined(sum_of(sums), false) / float(p_channels);
#else
    float centre = 0.0;
#endif
    x_type totals = x_type(0.0);
    for (int i = member; i < LENGTH; i += TEAM) {
        x_type rest = READ(i) - centre;
        totals += OR(SOFTMAX == 1 ? exp(rest) : rest * rest, i, 0.0);
    }
    float total = joined(sum_of(totals), false);
    return vec2(centre, LOG == 1 ? log(total) : 1.0 / (SOFTMAX == 1 ? total : sqrt(total / float(p_channels) + p_epsilon)));
}

#if !TOTALS
void put_result(int i, vec2 line) {
    x_type rest = READ(i) - line.x;
    x_type result = LOG == 1 ? rest - line.y : (SOFTMAX == 1 ? exp(rest) : rest) * line.y;
    store_y(start + i * p_inner.x, OR(FINISH(result, outer, i), i, 0.0));
}
#endif

void main() {
#if TEAM > 1
    int index = group_index();
    member = int(gl_LocalInvocationID.x);
#else
    int index = thread_index();
    if (index >= p_threads) return;
#endif
    outer = index;
    int inner = peel(outer, p_inner);
#if FEEDBACK && !TOTALS
    int own = peel(outer, p_line);
#endif
    start = outer * LENGTH * p_inner.x + inner;
#if TOTALS
    store_y(index, measure().xyxy);
#elif FEEDBACK
    put_result(own, lines(outer * p_inner.x + inner).xy);
#else
    vec2 line = measure();
    for (int i = member; i < LENGTH; i += TEAM) put_result(i, line);
#endif
}
