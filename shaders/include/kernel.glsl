// What every kernel includes first. For a dispatch with reads={"x": ...}, writes={"y": ...},
// updates={"z": ...} and parameters={"n": 3}, it declares:
//
//   x_type x(int i)                 element i of x: a vec4 if x is packed, else a float, int or uint
//   void store_y(int i, y_type v)
//   void store_nth_y(int nth, int i, y_type v)      for a thread with several stores: which one this is
//   z(i), store_z(i, v)             and z_data[p_z_base + i], the element's bits as a uint, for atomics
//   p_n                             a Divisor is an ivec4 for quotient() and peel(); a list is p_n(i)
//   p_threads, thread_index()       the last group may hold threads from p_threads on: they do nothing
//
// Tensors share buffers, so nothing catches an index outside one: a kernel must never use such an index.
// A dispatch may be run in pieces with other work between them, so groups must not depend on each other.
//
// With FEEDBACK the kernel is a vertex shader of GLSL 3.30 or 4.10. It has no shared memory and no updates,
// and the nth of the k stores of thread t lands at k * t + nth, whatever index it is given.

#ifdef BROADCAST
#extension GL_ARB_shader_ballot : require
#endif

// Where a loop's counter indexes registers, write `UNROLL(i, COUNT) { ... }`: tensel writes the body out
// COUNT times before compiling. It is no loop then, so it cannot use `break` or `continue`.

#include "include/dialect.glsl"
#include "include/access.glsl"

#if FEEDBACK
#include "include/capture.glsl"
#endif
#include "operands"

#if FEEDBACK
int thread_index() {
    return p_first * GROUP_SIZE + gl_VertexID;
}

void run_thread();

void main() {
    run_thread();
    SEND_CAPTURED
}

#define main run_thread
#else
layout(local_size_x = GROUP_SIZE) in;

int group_index() {
    return p_first + int(gl_WorkGroupID.x);
}

int thread_index() {
    return group_index() * GROUP_SIZE + int(gl_LocalInvocationID.x);
}
#endif

// n / divisor for n >= 0. Integer division is slow everywhere, so this multiplies by a prepared reciprocal.
int quotient(int n, ivec4 divisor) {
    uint high, low;
    umulExtended(uint(n), uint(divisor.y), high, low);
    return int((high + uint(n)) >> uint(divisor.z));
}

// Takes the fastest-moving coordinate off a flat index: returns n % divisor and leaves n / divisor in n.
int peel(inout int n, ivec4 divisor) {
    int whole = n;
    n = quotient(whole, divisor);
    return whole - n * divisor.x;
}

// v[lane & 3], without the indexing that would move v out of the registers.
float lane_of(vec4 v, int lane) {
    vec2 pair = (lane & 2) == 0 ? v.xy : v.zw;
    return (lane & 1) == 0 ? pair.x : pair.y;
}

// Zeroes the lanes from `used` on.
vec4 without_spare_lanes(vec4 v, int used) {
    return mix(vec4(0.0), v, lessThan(ivec4(0, 1, 2, 3), ivec4(used)));
}
