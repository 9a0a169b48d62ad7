// Softmax over LENGTH elements in one thread; if PACKED, over the channels of LENGTH slices.
// Feedback needs two passes: one with TOTALS finds each line's top and total, and then a thread makes one result.
#include "include/kernel.glsl"

#if PACKED
#define LOWEST -3.4028234e38
#define READ(i) mix(vec4(LOWEST), x(start + (i) * p_inner.x), lessThan(ivec4(0, 1, 2, 3), ivec4(p_channels - 4 * (i))))
#define KEEP(v, i) without_spare_lanes(v, p_channels - 4 * (i))
float largest_of(vec4 v) { return max(max(v.x, v.y), max(v.z, v.w)); }
float sum_of(vec4 v) { return v.x + v.y + v.z + v.w; }
#else
#define READ(i) x(start + (i) * p_inner.x)
#define KEEP(v, i) (v)
#define largest_of(v) (v)
#define sum_of(v) (v)
#endif

x_type result(int start, int i, float top, float total) {
#if LOG
    return KEEP((READ(i) - top) - log(total), i);
#else
    return KEEP(exp(READ(i) - top) / total, i);
#endif
}

void main() {
    int index = thread_index();
    if (index >= p_threads) return;
    int outer = index;
    int inner = peel(outer, p_inner);
#if FEEDBACK && !TOTALS
    int i = peel(outer, p_line);
    vec4 line = totals(outer * p_inner.x + inner);
    store_y(index, result(outer * LENGTH * p_inner.x + inner, i, line.x, line.y));
#else
    int start = outer * LENGTH * p_inner.x + inner;
    x_type tops = READ(0);
    for (int i = 1; i < LENGTH; i++) tops = max(tops, READ(i));
    float top = largest_of(tops);
    x_type sums = x_type(0.0);
    for (int i = 0; i < LENGTH; i++) sums += KEEP(exp(READ(i) - top), i);
    float total = sum_of(sums);
#if TOTALS
    store_y(index, vec4(top, total, 0.0, 0.0));
#else
    for (int i = 0; i < LENGTH; i++) store_y(start + i * p_inner.x, result(start, i, top, total));
#endif
#endif
}
