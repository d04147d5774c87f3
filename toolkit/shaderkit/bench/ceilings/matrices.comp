#version 450
// Eight independent chains of M × N × K multiply-adds in each subgroup, all in registers.
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require

#define Sums coopmat<SUM, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>
#define BY_ROW gl_CooperativeMatrixLayoutRowMajor
#define EACH_CHAIN(c) [[unroll]] for (uint c = 0; c < 8; c++)

layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer Operands { OPERAND operands[]; };
layout(binding = 1) writeonly buffer Results { SUM results[]; };
layout(binding = 2) uniform Params { uint rounds; };

void main() {
    // Distinct operands, or the compiler could compute one product for several chains.
    coopmat<OPERAND, gl_ScopeSubgroup, M, K, gl_MatrixUseA> a[2];
    coopmat<OPERAND, gl_ScopeSubgroup, K, N, gl_MatrixUseB> b[4];
    [[unroll]] for (uint i = 0; i < 2; i++) coopMatLoad(a[i], operands, i * M * K, K, BY_ROW);
    [[unroll]] for (uint i = 0; i < 4; i++) coopMatLoad(b[i], operands, i * K * N, N, BY_ROW);
    Sums sums[8];
    EACH_CHAIN(c) sums[c] = Sums(SUM(0));
    for (uint i = 0; i < rounds; i++) {
        EACH_CHAIN(c) sums[c] = coopMatMulAdd(a[c / 4], b[c % 4], sums[c]);
    }
    Sums total = Sums(SUM(0));
    EACH_CHAIN(c) total += sums[c];
    coopMatStore(total, results, (gl_WorkGroupID.x * gl_NumSubgroups + gl_SubgroupID) * M * N, N, BY_ROW);
}
