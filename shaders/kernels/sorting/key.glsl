// Unsigned keys in the order of the numbers. The two zeros are equal, and NaN is above everything.

const uint LAST_KEY = 0xFFFFFFFFu;

uint key_of(uint number) { return number; }
uint key_of(int number) { return uint(number) ^ 0x80000000u; }
uint key_of(float number) {
    uint bits = floatBitsToUint(number);
    uint size = bits & 0x7FFFFFFFu;
    return size > 0x7F800000u ? LAST_KEY : bits == size ? 0x80000000u + size : 0x80000000u - size;
}
