#include "include/maths/sign.glsl"

// 1 - erf(x) for x >= 0, within 1.5e-7: formula 7.1.26 of Abramowitz and Stegun.
float erf_tail(float x) {
    float t = 1.0 / (1.0 + 0.3275911 * x);
    float series = 0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429)));
    return t * series * exp(-x * x);
}

float error_function(float x) {
    float s = x * x;
    float series = 1.0 + s * (-1.0 / 3.0 + s * (0.1 + s * (-1.0 / 42.0 + s * (1.0 / 216.0 - s / 1320.0))));
    return abs(x) > 0.5 ? with_sign_of(x, 1.0 - erf_tail(abs(x))) : 1.12837916710 * x * series;
}

// The share of a standard normal distribution that lies below x.
float normal_share(float x) {
    float tail = 0.5 * erf_tail(0.70710678119 * abs(x));
    return x < 0.0 ? tail : 1.0 - tail;
}
