// Functions made of exp and log. The built-in ones lose all precision near zero and overflow too early,
// so small arguments take a Taylor series. A NaN fails every comparison, and falls to the series.
#include "include/maths.glsl"
#include "include/maths/sign.glsl"

#define LN_2 0.69314718056

float exp_minus_one(float x) {
    float tail = 1.0 / 24.0 + x * (1.0 / 120.0 + x * (1.0 / 720.0 + x / 5040.0));
    return abs(x) > 0.35 ? exp(x) - 1.0 : x * (1.0 + x * (0.5 + x * (1.0 / 6.0 + x * tail)));
}

float log_one_plus(float x) {
    float inverse = 2.0 / (2.0 + x);
    float s = 0.25 * x * x * inverse * inverse;
    return abs(x) > 0.25 ? safe_log(1.0 + x) : x * inverse * (1.0 + s * (1.0 / 3.0 + s * (0.2 + s / 7.0)));
}

float softplus(float x) {
    return (x < 0.0 ? 0.0 : x) + log_one_plus(exp(-abs(x)));
}

float safe_tanh(float x) {
    float s = x * x;
    float near = x * (1.0 + s * (-1.0 / 3.0 + s * (2.0 / 15.0 + s * (-17.0 / 315.0 + s * 62.0 / 2835.0))));
    float far = 1.0 - 2.0 / (exp(2.0 * min(abs(x), 20.0)) + 1.0);
    return abs(x) > 0.3 ? with_sign_of(x, far) : near;
}

float safe_sinh(float x) {
    float s = x * x;
    float half_exp = exp(abs(x) - LN_2);
    float near = x * (1.0 + s * (1.0 / 6.0 + s * (1.0 / 120.0 + s / 5040.0)));
    return abs(x) > 0.5 ? with_sign_of(x, half_exp - 0.25 / half_exp) : near;
}

float safe_cosh(float x) {
    float s = x * x;
    float half_exp = exp(abs(x) - LN_2);
    return abs(x) > 0.25 ? half_exp + 0.25 / half_exp : 1.0 + s * (0.5 + s * (1.0 / 24.0 + s / 720.0));
}

float safe_asinh(float x) {
    float size = abs(x);
    if (size > 1e4) return with_sign_of(x, safe_log(size) + LN_2);
    return with_sign_of(x, log_one_plus(size + x * x / (1.0 + sqrt(1.0 + x * x))));
}

float safe_acosh(float x) {
    if (x > 1e4) return safe_log(x) + LN_2;
    float over = x - 1.0;
    return x >= 1.0 ? log_one_plus(over + sqrt(over * (x + 1.0))) : NAN;
}

float safe_atanh(float x) {
    float size = abs(x);
    float inside = 0.5 * log_one_plus(2.0 * size / (1.0 - size));
    return with_sign_of(x, size < 1.0 ? inside : size == 1.0 ? INFINITY : NAN);
}
