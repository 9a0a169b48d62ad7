// How a thread gets weights that its neighbours need too. HOLD(name, reader, first, COUNT) makes a run of them
// ready, and HELD(name, reader, first, i) is one of the run.
#include "include/kernel.glsl"

#ifdef BROADCAST
// Each eight threads need the same run, and none of them has returned. Each fetches an eighth of it.
#define EIGHTH int(gl_SubGroupInvocationARB & 7u)
#define HOLD(name, reader, first, COUNT) \
    vec4 name[((COUNT) + 7) / 8]; \
    for (int held = 0; held < ((COUNT) + 7) / 8; held++) name[held] = reader((first) + min(8 * held + EIGHTH, (COUNT) - 1));
#define HELD(name, reader, first, i) readInvocationARB(name[(i) >> 3], uint((i) & 7))
#else
#define HOLD(name, reader, first, COUNT)
#define HELD(name, reader, first, i) reader((first) + (i))
#endif
