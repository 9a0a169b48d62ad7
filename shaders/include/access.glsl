// Declares the accessors of one operand. Which path reads fastest is a choice for each device.

#if FEEDBACK
// Of values that are rounded to ten bits and in range. The versions without compute shaders lack it.
uint pack_halves(vec2 v) {
    uvec2 bits = floatBitsToUint(v), size = bits & 0x7FFFFFFFu, rest = (size - 0x38000000u) >> 13;
    for (int i = 0; i < 2; i++) {
        if (size[i] < 0x38800000u) rest[i] = uint(abs(v[i]) * 16777216.0 + 0.5);
        if (size[i] > 0x7F800000u) rest[i] = 0x7E00u;
    }
    rest |= bits >> 16 & 0x8000u;
    return rest.x | rest.y << 16;
}
#else
#define pack_halves packHalf2x16

vec4 from_halves(uvec2 bits) {
    return vec4(unpackHalf2x16(bits.x), unpackHalf2x16(bits.y));
}
#endif

uvec2 to_halves(vec4 v) {
    // Rounded to nearest here, because AMD's packing truncates, which would shrink every layer a little.
    uvec4 bits = floatBitsToUint(clamp(v, -65504.0, 65504.0));
    v = mix(uintBitsToFloat((bits + 0xFFFu + ((bits >> 13) & 1u)) & 0xFFFFE000u), v, isnan(v));
    return uvec2(pack_halves(v.xy), pack_halves(v.zw));
}

#define BLOCK(name, slot, qualifier, stored) \
    layout(std430, binding = slot) qualifier buffer name##_block { stored name##_data[]; };
#define LOADER(name, type, decode) type name(int i) { return decode(name##_data[p_##name##_base + i]); }
#define STORER(name, type, encode) \
    void store_##name(int i, type v) { name##_data[p_##name##_base + i] = encode(v); } \
    void store_nth_##name(int nth, int i, type v) { store_##name(i, v); }

#define READ_AS(name, slot, type) BLOCK(name, slot, readonly, type) LOADER(name, type, type)
#define READ_float(name, slot) READ_AS(name, slot, float)
#define READ_int(name, slot) READ_AS(name, slot, int)
#define READ_uint(name, slot) READ_AS(name, slot, uint)
#define READ_vec4(name, slot) READ_AS(name, slot, vec4)
#define READ_ivec4(name, slot) READ_AS(name, slot, ivec4)
#define READ_uvec4(name, slot) READ_AS(name, slot, uvec4)
#define READ_half4(name, slot) BLOCK(name, slot, readonly, uvec2) LOADER(name, vec4, from_halves)

// `Emitter` declares the sampler, since only the newer versions can name its unit.
#define FETCH_AS(name, type, decode, lanes) \
    type name(int i) { return decode(texelFetch(name##_data, p_##name##_base + i).lanes); }
#define FETCH_float(name) FETCH_AS(name, float, uintBitsToFloat, x)
#define FETCH_int(name) FETCH_AS(name, int, int, x)
#define FETCH_uint(name) FETCH_AS(name, uint, uint, x)
#define FETCH_vec4(name) FETCH_AS(name, vec4, vec4, xyzw)
#define FETCH_ivec4(name) FETCH_AS(name, ivec4, ivec4, xyzw)
#define FETCH_uvec4(name) FETCH_AS(name, uvec4, uvec4, xyzw)
#define FETCH_half4(name) FETCH_vec4(name)

#define WRITE_AS(name, slot, type) BLOCK(name, slot, writeonly, type) STORER(name, type, type)
#define WRITE_float(name, slot) WRITE_AS(name, slot, float)
#define WRITE_int(name, slot) WRITE_AS(name, slot, int)
#define WRITE_uint(name, slot) WRITE_AS(name, slot, uint)
#if WIDE_STORES
// llvmpipe stores a vector one component at a time, so two doubles take half as long as four floats.
dvec2 to_doubles(vec4 v) {
    return dvec2(packDouble2x32(floatBitsToUint(v.xy)), packDouble2x32(floatBitsToUint(v.zw)));
}
#define WRITE_vec4(name, slot) BLOCK(name, slot, writeonly, dvec2) STORER(name, vec4, to_doubles)
#else
#define WRITE_vec4(name, slot) WRITE_AS(name, slot, vec4)
#endif
#define WRITE_ivec4(name, slot) WRITE_AS(name, slot, ivec4)
#define WRITE_uvec4(name, slot) WRITE_AS(name, slot, uvec4)
#define WRITE_half4(name, slot) BLOCK(name, slot, writeonly, uvec2) STORER(name, vec4, to_halves)

#define UPDATE_AS(name, slot, type, decode, encode) \
    BLOCK(name, slot, coherent, uint) LOADER(name, type, decode) STORER(name, type, encode)
#define UPDATE_float(name, slot) UPDATE_AS(name, slot, float, uintBitsToFloat, floatBitsToUint)
#define UPDATE_int(name, slot) UPDATE_AS(name, slot, int, int, uint)
#define UPDATE_uint(name, slot) UPDATE_AS(name, slot, uint, uint, uint)
