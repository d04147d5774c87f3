"""GLSL shaders with cooperative matrices."""

import pytest

from shaderkit.compile.tools.versions import version_of
from shaderkit.toolchain.programs import version_parts
from sim.harness import glsl

needs_matrices = pytest.mark.skipif(
    version_parts(version_of("glslang")) < (15, 2), reason="this glslang lacks bfloat16 matrices"
)


def matrices(body, declarations="", *, shape=(16, 16, 16), size=128, extensions=()):
    """`A(T)`, `B(T)` and `C(T)` are the types of an M × N × K product; `s` numbers the subgroup."""
    sides = "" if shape is None else "const uint M = {}, N = {}, K = {};".format(*shape)
    return glsl(
        f"uint s = gl_SubgroupID, lane = gl_SubgroupInvocationID;\n{body}",
        f"""
        {sides}
        #define A(T) coopmat<T, gl_ScopeSubgroup, M, K, gl_MatrixUseA>
        #define B(T) coopmat<T, gl_ScopeSubgroup, K, N, gl_MatrixUseB>
        #define C(T) coopmat<T, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>
        #define ROWS gl_CooperativeMatrixLayoutRowMajor
        #define COLUMNS gl_CooperativeMatrixLayoutColumnMajor
        #define EACH(m) for (int e = 0; e < m.length(); e++)
        #define half float16_t
        {declarations}
        """,
        size=size,
        extensions=("KHR_cooperative_matrix", "KHR_memory_scope_semantics", *extensions),
    )


def buffers(**types):
    return "\n".join(
        f"layout(binding = {binding}) buffer Block{binding} {{ {type_} {name}[]; }};"
        for binding, (name, type_) in enumerate(types.items(), 2)
    )
