// GLSL promises sin and cos only from -pi to pi, and to 11 bits; the inverses have no promise at all.
#include "include/maths.glsl"
#include "include/maths/sign.glsl"

#define HALF_PI 1.57079632679

// The sine of `quarters` right angles plus `rest`, which is at most pi / 4 in size.
float sine_of_quarters(uint quarters, float rest) {
    float s = rest * rest;
    float sine = rest * (1.0 + s * (-1.0 / 6.0 + s * (1.0 / 120.0 + s * (-1.0 / 5040.0 + s / 362880.0))));
    float cosine = 1.0 + s * (-0.5 + s * (1.0 / 24.0 + s * (-1.0 / 720.0 + s / 40320.0)));
    float size = (quarters & 1u) == 0u ? sine : cosine;
    return (quarters & 2u) == 0u ? size : -size;
}

// 32 bits of 2 / pi, from bit `first` on. Bit 32 is the first after the point.
uint bits_of_two_over_pi(uint first) {
    const uint words[8] = uint[](
        0u, 0xA2F9836Eu, 0x4E441529u, 0xFC2757D1u, 0xF534DDC0u, 0xDB629599u, 0x3C439041u, 0xFE5163ABu);
    uint word = first >> 5, shift = first & 31u;
    return words[word] << shift | words[word + 1u] >> 1 >> (31u - shift);
}

// Takes the nearest count of right angles off x >= 0, in integers, so that it is right at any size.
float without_quarters(float x, out uint quarters) {
    quarters = 0u;
    if (isnan(x) || isinf(x)) return NAN;
    if (x < 0.785) return x;
    uint bits = floatBitsToUint(x);
    uint mantissa = bits & 0x7FFFFFu | 0x800000u;
    // Earlier bits give whole turns. The product has two bits before the point and 62 after it.
    uint first = (bits >> 23) - 120u;
    uint high, low, carry, lowest, dropped;
    umulExtended(mantissa, bits_of_two_over_pi(first + 64u), lowest, dropped);
    umulExtended(mantissa, bits_of_two_over_pi(first + 32u), high, low);
    low = uaddCarry(low, lowest, carry);
    high += mantissa * bits_of_two_over_pi(first) + carry;
    quarters = (high + 0x20000000u) >> 30;
    return (float(int(high << 2 | low >> 30)) + float(low << 2) / 4294967296.0) * (HALF_PI / 4294967296.0);
}

float safe_sin(float x) {
    uint quarters;
    float rest = without_quarters(abs(x), quarters);
    return sine_of_quarters(quarters + 2u * (floatBitsToUint(x) >> 31), rest);
}

float safe_cos(float x) {
    uint quarters;
    float rest = without_quarters(abs(x), quarters);
    return sine_of_quarters(quarters + 1u, rest);
}

float safe_tan(float x) {
    uint quarters;
    float rest = without_quarters(abs(x), quarters);
    return sine_of_quarters(quarters + 2u * (floatBitsToUint(x) >> 31), rest) / sine_of_quarters(quarters + 1u, rest);
}

// The angle of a point that has no negative coordinate, from a series around 0, pi / 4 or pi / 2.
float angle_of(float x, float y) {
    bool is_steep = x < 0.41421356 * y, is_flat = y <= 0.41421356 * x;
    float t = is_steep ? -x / y : is_flat ? y / x : (y - x) / (y + x);
    float s = t * t;
    float tail = 1.0 / 9.0 + s * (-1.0 / 11.0 + s * (1.0 / 13.0 - s / 15.0));
    float series = t * (1.0 + s * (-1.0 / 3.0 + s * (0.2 + s * (-1.0 / 7.0 + s * tail))));
    return series + (is_steep ? HALF_PI : is_flat ? 0.0 : 0.5 * HALF_PI);
}

float safe_atan(float x) {
    return with_sign_of(x, angle_of(1.0, abs(x)));
}

float safe_asin(float x) {
    precise float square = (1.0 - x) * (1.0 + x);
    return abs(x) <= 1.0 ? with_sign_of(x, angle_of(sqrt(square), abs(x))) : NAN;
}

float safe_acos(float x) {
    return abs(x) <= 1.0 ? 2.0 * angle_of(sqrt(1.0 + x), sqrt(1.0 - x)) : NAN;
}
