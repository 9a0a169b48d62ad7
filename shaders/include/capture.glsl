// The stores of a kernel that runs through transform feedback. A thread's go side by side, whatever their index.

uint captured[CAPTURED_WORDS];

void capture(int nth, uint bits) { captured[nth] = bits; }
void capture(int nth, uvec2 bits) {
    capture(2 * nth, bits.x);
    capture(2 * nth + 1, bits.y);
}
void capture(int nth, uvec4 bits) {
    capture(2 * nth, bits.xy);
    capture(2 * nth + 1, bits.zw);
}

#define CAPTURE_AS(name, type, encode) \
    void store_nth_##name(int nth, int i, type v) { capture(nth, encode(v)); } \
    void store_##name(int i, type v) { store_nth_##name(0, i, v); }
#define CAPTURE_float(name) CAPTURE_AS(name, float, floatBitsToUint)
#define CAPTURE_int(name) CAPTURE_AS(name, int, uint)
#define CAPTURE_uint(name) CAPTURE_AS(name, uint, uint)
#define CAPTURE_vec4(name) CAPTURE_AS(name, vec4, floatBitsToUint)
#define CAPTURE_ivec4(name) CAPTURE_AS(name, ivec4, uvec4)
#define CAPTURE_uvec4(name) CAPTURE_AS(name, uvec4, uvec4)
#define CAPTURE_half4(name) CAPTURE_AS(name, vec4, to_halves)

// One draw fills one tensor, so a kernel with several results runs once for each.
#define DROP(name, type) void store_##name(int i, type v) {}
