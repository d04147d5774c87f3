#version 450
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_EXT_buffer_reference : require
layout(local_size_x = 64) in;

layout(buffer_reference, buffer_reference_align = 4) buffer Floats { float at[]; };
layout(binding = 0) buffer Halves { float16_t halves[]; };
layout(push_constant) uniform Push { Floats x; };

shared float16_t tile[16 * 72];
shared uvec4 packed[16 * 9];

#define ROWS gl_CooperativeMatrixLayoutRowMajor

void main() {
    coopmat<float16_t, gl_ScopeSubgroup, 16, 16, gl_MatrixUseA> m;
    coopMatLoad(m, halves, 0, 64, ROWS);  // executions=2 sectors=1
    coopMatLoad(m, halves, 8, 64, ROWS);  // sectors=1/2
    coopMatStore(m, tile, 0, 16, ROWS);  // banks=1
    coopMatLoad(m, tile, 0, 64, ROWS);  // banks=4
    coopMatLoad(m, tile, 0, 72, ROWS);  // banks=1
    coopMatLoad(m, packed, 0, 4, gl_CooperativeMatrixLayoutColumnMajor);  // banks=2
    coopMatStore(m, halves, 0, 16, ROWS);  // sectors=1
    x.at[2 * gl_LocalInvocationIndex] = 1;  // sectors=1/2
}
