// Copies through up to three strided views, from either layout to either layout.
// With WHOLE_FOURS, the view counts in vec4s, which stay as they are.
#include "include/kernel.glsl"

#define THROUGH_VIEW(index, rank, size, stride, offset) { \
    int rest = index; \
    index = offset; \
    for (int axis = rank - 1; axis > 0; axis--) index += peel(rest, size(axis)) * stride(axis); \
    index += rest * stride(0); \
}

#if X_PACKED
#define SCALAR float
#else
#define SCALAR x_type
#endif

// The element of x that becomes row-major element `index` of y.
SCALAR source(int index) {
#if VIEWS > 2
    THROUGH_VIEW(index, RANK2, p_size2, p_stride2, p_offset2)
#endif
#if VIEWS > 1
    THROUGH_VIEW(index, RANK1, p_size1, p_stride1, p_offset1)
#endif
#if VIEWS > 0
    THROUGH_VIEW(index, RANK0, p_size0, p_stride0, p_offset0)
#endif
#if X_PACKED
    int pixel = peel(index, p_x_pixels);
    int channel = peel(index, p_x_channels);
    return lane_of(x((index * p_x_slices.x + (channel >> 2)) * p_x_pixels.x + pixel), channel);
#else
    return x(index);
#endif
}

void main() {
    int index = thread_index();
    if (index >= p_threads) return;
#if WHOLE_FOURS
    store_y(index, source(index));
#elif Y_PACKED
    int batch = index;
    int pixel = peel(batch, p_y_pixels);
    int channel = 4 * peel(batch, p_y_slices);
    int channels = p_y_channels.x;
    vec4 lanes;
    for (int lane = 0; lane < 4; lane++) {
        lanes[lane] = source((batch * channels + min(channel + lane, channels - 1)) * p_y_pixels.x + pixel);
    }
    store_y(index, without_spare_lanes(lanes, channels - channel));
#else
    y_type lanes;
    for (int lane = 0; lane < 4; lane++) lanes[lane] = source(min(4 * index + lane, p_last));
    store_y(index, lanes);
#endif
}
