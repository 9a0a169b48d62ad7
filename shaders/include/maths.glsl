// Scalar functions with the results that ONNX asks for where GLSL leaves them open.
#include "include/dialect.glsl"

#define NAN uintBitsToFloat(0x7FC00000u)
#define INFINITY uintBitsToFloat(0x7F800000u)

// A NaN in either argument is the result. Both are tested: a compiler turns a mere comparison into max.
float maximum(float a, float b) { return isnan(a) ? a : isnan(b) ? b : max(a, b); }
float minimum(float a, float b) { return isnan(a) ? a : isnan(b) ? b : min(a, b); }
int maximum(int a, int b) { return max(a, b); }
int minimum(int a, int b) { return min(a, b); }
uint maximum(uint a, uint b) { return max(a, b); }
uint minimum(uint a, uint b) { return min(a, b); }
vec4 maximum(vec4 a, vec4 b) { return mix(mix(max(a, b), b, isnan(b)), a, isnan(a)); }
vec4 minimum(vec4 a, vec4 b) { return mix(mix(min(a, b), b, isnan(b)), a, isnan(a)); }

uint divide_toward_zero(uint a, uint b) { return b == 0u ? 0u : a / b; }
int divide_toward_zero(int a, int b) {
    int magnitude = int(divide_toward_zero(uint(abs(a)), uint(abs(b))));
    return (a ^ b) < 0 ? -magnitude : magnitude;
}

// A GPU divides by multiplying with a reciprocal, so 41 / 41 may fall short of 1, and round down to 0.
// This is exact for whole numbers that divide evenly.
float divide_evenly(float a, float b) {
    float rough = a / b, whole = roundEven(rough);
    precise float product = whole * b;
    return product == a && b == trunc(b) ? whole : rough;
}

uint to_unsigned(float x) { return x < 0.0 ? uint(int(x)) : uint(x); }
// An int64 that 32 bits cannot hold saturates, as a constant does.
int to_saturated(float x) { return x >= 2147483648.0 ? 0x7FFFFFFF : int(max(x, -2147483648.0)); }

float safe_sqrt(float x) { return x < 0.0 ? NAN : sqrt(x); }
float safe_log(float x) { return x > 0.0 ? log(x) : x == 0.0 ? -INFINITY : NAN; }

// To the nearest float16, ties to even. packHalf2x16 may round either way.
float round_to_half(float x) {
    float size = abs(x);
    uint bits = floatBitsToUint(size);
    float normal = uintBitsToFloat((bits + 0xFFFu + ((bits >> 13) & 1u)) & 0xFFFFE000u);
    float tiny = roundEven(size * 16777216.0) / 16777216.0;
    float rounded = size < 6.103515625e-5 ? tiny : size >= 65520.0 ? INFINITY : normal;
    return isnan(x) ? x : uintBitsToFloat(floatBitsToUint(rounded) | (floatBitsToUint(x) & 0x80000000u));
}
