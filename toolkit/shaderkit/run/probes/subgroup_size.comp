#version 450
#extension GL_KHR_shader_subgroup_basic : require
layout(local_size_x = 128) in;
layout(std430, binding = 0) buffer Number { uint number[]; };

void main() {
    if (gl_LocalInvocationIndex == 0u) {
        number[0] = gl_SubgroupSize;
    }
}
