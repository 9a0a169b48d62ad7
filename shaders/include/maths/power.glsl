// Powers as C defines them. GLSL's pow is undefined for a base that is not positive, and is not exact.
#include "include/maths.glsl"

// For a finite exponent that is not a whole number.
float fractional_power(float x, float y) {
    if (x == 0.0 || isinf(x)) return (x == 0.0) == (y > 0.0) ? 0.0 : INFINITY;
    return x > 0.0 ? pow(x, y) : NAN;
}

float power(float x, float y) {
    if (y == 0.0 || x == 1.0) return 1.0;
    if (isnan(x) || isnan(y)) return NAN;
    if (isinf(y)) return x == -1.0 ? 1.0 : (abs(x) > 1.0) == (y > 0.0) ? INFINITY : 0.0;
    if (y != trunc(y)) return fractional_power(x, y);
    if (abs(y) >= 64.0) {
        float size = x == -1.0 ? 1.0 : fractional_power(abs(x), y);
        return floatBitsToInt(x) < 0 && fract(0.5 * y) != 0.0 ? -size : size;
    }
    float result = 1.0, factor = y < 0.0 ? 1.0 / x : x;
    int count = int(abs(y));
    for (int bit = 0; bit < 6; bit++) {
        if ((count >> bit & 1) != 0) result *= factor;
        factor *= factor;
    }
    return result;
}

uint power(uint x, uint y) {
    uint result = 1u;
    for (; y != 0u; y >>= 1) {
        if ((y & 1u) != 0u) result *= x;
        x *= x;
    }
    return result;
}

int power(int x, int y) {
    return y < 0 && abs(x) != 1 ? 0 : int(power(uint(x), uint(abs(y))));
}
