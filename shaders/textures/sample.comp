// Uses a sampler, and has no effect. _gl/stale_samplers.py says why.

layout(binding = 0) uniform sampler2D picture;

#if FEEDBACK
flat out vec4 unused;

void main() {
    unused = texelFetch(picture, ivec2(0), 0);
}
#else
layout(local_size_x = 1) in;
layout(std430, binding = 0) writeonly buffer Unused { vec4 never; };

void main() {
    if (gl_WorkGroupID.z != 0u) never = texelFetch(picture, ivec2(0), 0);
}
#endif
