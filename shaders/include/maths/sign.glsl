// `size`, which is not negative, with the sign of x. Zeros and NaNs keep theirs too.
float with_sign_of(float x, float size) {
    return uintBitsToFloat(floatBitsToUint(size) | (floatBitsToUint(x) & 0x80000000u));
}
