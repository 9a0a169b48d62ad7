// What the older versions of GLSL lack.

#if __VERSION__ < 400
#define precise
#define fma(a, b, c) ((a) * (b) + (c))

void umulExtended(uint a, uint b, out uint high, out uint low) {
    uint a0 = a & 0xFFFFu, a1 = a >> 16, b0 = b & 0xFFFFu, b1 = b >> 16;
    uint middle = a1 * b0 + (a0 * b0 >> 16);
    high = a1 * b1 + (middle >> 16) + ((middle & 0xFFFFu) + a0 * b1 >> 16);
    low = a * b;
}

uint uaddCarry(uint a, uint b, out uint carry) {
    carry = uint(a + b < a);
    return a + b;
}

int bitfieldExtract(int value, int offset, int bits) { return value << (32 - offset - bits) >> (32 - bits); }
uint bitfieldExtract(uint value, int offset, int bits) { return value << (32 - offset - bits) >> (32 - bits); }

// Not for zero. The lowest bit alone is a power of two, which a float holds exactly.
int findLSB(uint value) { return (floatBitsToInt(float(value & (0u - value))) >> 23) - 127; }
#endif
