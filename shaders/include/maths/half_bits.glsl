// Between a float16 and its 16 bits. The built-in packing may flush small values and change a NaN's bits.
#include "include/maths.glsl"

uint half_to_bits(float x) {
    uint bits = floatBitsToUint(round_to_half(x)), size = bits & 0x7FFFFFFFu;
    uint tiny = uint(uintBitsToFloat(size) * 16777216.0);
    uint rest = size >= 0x7F800000u ? size >> 13 & 0x7FFFu : size < 0x38800000u ? tiny : (size - 0x38000000u) >> 13;
    return bits >> 16 & 0x8000u | rest;
}

float half_from_bits(uint bits) {
    uint size = bits & 0x7FFFu;
    uint tiny = floatBitsToUint(float(size) / 16777216.0);
    uint rest = size >= 0x7C00u ? size << 13 | 0x7F800000u : size < 0x400u ? tiny : (size << 13) + 0x38000000u;
    return uintBitsToFloat((bits & 0x8000u) << 16 | rest);
}
