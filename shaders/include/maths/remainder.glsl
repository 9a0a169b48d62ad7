// Exact remainders. GLSL's % is undefined for negative numbers, and its mod rounds the quotient.
#include "include/maths.glsl"
#include "include/maths/sign.glsl"

// With the sign of a.
uint remainder(uint a, uint b) { return b == 0u ? 0u : a % b; }

int remainder(int a, int b) {
    int size = int(remainder(uint(abs(a)), uint(abs(b))));
    return a < 0 ? -size : size;
}

float remainder(float a, float b) {
    if (isnan(a) || isnan(b) || isinf(a) || b == 0.0) return NAN;
    if (abs(a) < abs(b)) return a;
    uvec2 bits = floatBitsToUint(vec2(a, b)) & 0x7FFFFFFFu;
    uvec2 exponent = max(bits >> 23, 1u);
    uvec2 mantissa = bits - ((exponent - 1u) << 23);
    // Long division of the mantissas, eight bits at a time.
    uint rest = mantissa.x % mantissa.y;
    for (int left = int(exponent.x - exponent.y); left > 0; left -= 8) rest = (rest << min(left, 8)) % mantissa.y;
    precise float size = float(rest) / 8388608.0 * uintBitsToFloat(exponent.y << 23);
    return with_sign_of(a, size);
}

// With the sign of b.
uint modulo(uint a, uint b) { return remainder(a, b); }

int modulo(int a, int b) {
    int rest = remainder(a, b);
    return rest != 0 && (rest ^ b) < 0 ? rest + b : rest;
}

float modulo(float a, float b) {
    float rest = remainder(a, b);
    return rest == 0.0 ? with_sign_of(b, 0.0) : (rest < 0.0) != (b < 0.0) ? rest + b : rest;
}
