"""What cooperative matrices compute on the simulator, against numpy."""

import numpy as np
import pytest

from shaderkit.compile import build
from shaderkit.compile.tools import spirv_tools
from shaderkit.model.source import Source
from shaderkit.spirv import binary, graph
from sim.harness import glsl, output, simulate, write
from sim.matrices import buffers, matrices, needs_matrices

pytestmark = needs_matrices
SIZES = (4, 8, 16, 32, 64, 128)
FLOATS = buffers(a="float", c="float")


def whole(shape, dtype="float32", low=-4, high=5):
    """Small whole numbers, whose sums are exact in any order."""
    return np.random.default_rng(shape).integers(low, high, shape).astype(dtype)


def results(shader, wanted, sizes=(8, 64), **bind):
    for size in sizes:
        run = simulate(shader, subgroup_size=size, c=output(wanted.size, wanted.dtype), **bind)
        assert run.outcome.faults == ()
        np.testing.assert_array_equal(run["c"].reshape(wanted.shape), wanted, f"at size {size}")


@pytest.mark.parametrize("shape", [(16, 16, 16), (8, 32, 16), (8, 8, 8), (3, 5, 7)])
def test_products_at_any_shape_and_subgroup_size(shape):
    m, n, k = shape
    shader = matrices(
        """
        uint first = 4 * gl_WorkGroupID.x;
        for (uint p = first + s; p < first + 4; p += gl_NumSubgroups) {
            A(half) left; B(half) right; C(float) sum;
            coopMatLoad(left, a, p * M * K, K, ROWS);
            coopMatLoad(right, b, p * K * N, K, COLUMNS);
            sum = coopMatMulAdd(left, right, C(float)(p));
            EACH(sum) sum[e] += 0.5;
            coopMatStore(sum, c, p * M * N, N, ROWS);
        }
        """,
        """
        layout(constant_id = 0) const uint M = 1;
        layout(constant_id = 1) const uint N = 1;
        layout(constant_id = 2) const uint K = 1;
        """
        + buffers(a="float16_t", b="float16_t", c="float"),
        shape=None,
    )
    a, b = whole((12, m, k), "float16"), whole((12, n, k), "float16")[::-1].copy()
    wanted = (a @ b.transpose(0, 2, 1) + np.arange(12)[:, None, None] + 0.5).astype("float32")
    results(shader, wanted, SIZES, groups=3, constants={"M": m, "N": n, "K": k}, a=a, b=b)


@pytest.mark.parametrize(
    ("array", "size"), [("uvec4", 16), ("f16vec4", 8), ("float16_t", 2), ("uint8_t", 1)]
)
def test_an_array_of_any_type_holds_a_matrix(array, size):
    shader = matrices(
        f"""
        if (s != 0) return;
        C(float) m;
        coopMatLoad(m, a, {32 // size}, {80 // size}, ROWS);
        coopMatStore(m, tile[0], {16 // size}, {64 // size}, COLUMNS);
        subgroupBarrier();
        coopMatLoad(m, tile[0], {16 // size}, {64 // size}, ROWS);
        coopMatStore(m, c, 0, {64 // size}, ROWS);
        """,
        f"shared {array} tile[17][{64 // size}];" + buffers(a=array, c=array),
    )
    a = np.random.default_rng(0).normal(size=328).astype("float32")
    results(shader, a[8:].reshape(16, 20)[:, :16].T, a=a)


def test_each_subgroup_has_its_own_stride_and_a_load_may_have_none():
    shader = matrices(
        "C(float) m; coopMatLoad(m, a, 0, 16 * s, ROWS); coopMatStore(m, c, 256 * s, 16, ROWS);",
        FLOATS,
    )
    a = whole(1024)
    rows = np.arange(4)[:, None, None] * 16 * np.arange(16)[:, None] + np.arange(16)
    results(shader, a[rows], [32], a=a)


@pytest.mark.parametrize("optimized", [False, True])
def test_matrices_in_variables_arrays_arguments_and_phis(optimized):
    shader = matrices(
        """
        if (s >= 2) return;
        C(float) m, many[3];
        coopMatLoad(m, a, 256 * s, 16, ROWS);
        for (uint k = 0; k < 3; k++) many[(k + s) % 3] = m * float(k);
        C(float) chosen = C(float)(7);
        if (s == 0) chosen = many[1];
        for (uint k = 0; k <= s; k++) chosen = chosen + many[2 * s];
        Pair pair = Pair(C(float)(1), 3);
        if (s == 1) pair.m = C(float)(2);
        twice(pair.m);
        chosen = chosen / pair.m - negated(m);
        float first = chosen[0];
        chosen[0] = 100;
        if (lane == 1) chosen[0] = first;
        else EACH(chosen) if (e == 0) chosen[e] = first;
        const C(float) ones = C(float)(1);
        float kept[64];
        EACH(m) kept[e] = ones[e] * pair.scale;
        EACH(m) chosen[e] += kept[e];
        coopMatStore(C(float)(C(int)(C(half)(chosen) * C(half)(4))), c, 256 * s, 16, ROWS);
        """,
        FLOATS
        + """
        struct Pair { C(float) m; float scale; };
        void twice(inout C(float) m) { m = m + m; }
        C(float) negated(const C(float) m) { if (gl_SubgroupID == 0) return -m; return m * -1.0; }
        """,
    )
    if optimized:
        module = binary.read(build(Source(shader), "spirv").files[".spv"])
        module = spirv_tools.inlined(module, "--convert-local-access-chains", "--ssa-rewrite")
        assert {"Phi", "CompositeInsert"} <= {inst.op for inst in graph.body(module)}
        shader = write(binary.write(module), ".spv")
    a = whole((2, 16, 16))
    results(shader, 4 * (np.stack([a[0] / 2, (7 + 2 * a[1]) / 4]) + a + 3), a=a)


def test_every_element_is_held_once_and_a_matrix_of_indices_tells_where():
    shader = matrices(
        """
        if (s != 0) return;
        C(float) m, places;
        coopMatLoad(m, a, 64, 8, ROWS);
        coopMatLoad(places, a, 0, 8, ROWS);
        EACH(m) c[uint(places[e])] = m[e];
        float total = 0;
        EACH(m) total += m[e];
        c[40] = subgroupAdd(total);
        """,
        FLOATS,
        shape=(5, 8, 8),
    )
    a = np.concatenate([np.arange(64), whole(40, low=1)]).astype("float32")
    results(shader, np.append(a[64:], a[64:].sum()), SIZES, a=a)


def test_nvidia_s_layout_is_one_that_a_device_may_have():
    shader = matrices(
        "C(float) m; EACH(m) m[e] = 8 * lane + e; coopMatStore(m, c, 0, 16, ROWS);", FLOATS, size=32
    )
    got = simulate(shader, freedoms=["nvidia-matrix-layout"], c=output(256, "float32"))["c"]
    assert list(got[:10]) == [0, 1, 8, 9, 16, 17, 24, 25, 2, 3]
    assert (got[16], got[128]) == (32, 4)


def test_widened_float16_keeps_the_bytes_of_memory():
    shader = matrices(
        """
        if (s != 0) return;
        C(half) m;
        coopMatLoad(m, a, 0, 16, ROWS);
        coopMatStore(m + C(half)(4096) - C(half)(4096), tile, 0, 4, COLUMNS);
        subgroupBarrier();
        for (uint k = lane; k < 256; k += gl_SubgroupSize) c[k] = tile[k / 4][k % 4];
        """,
        buffers(a="float16_t", c="float") + "shared f16vec4 tile[64];",
    )
    a = whole((16, 16), "float16")
    results(shader, a.T.astype("float32"), freedoms=["widened-float16"], a=a)


@pytest.mark.parametrize(
    "guess",
    [
        "EACH(m) m[e] = a[lane * m.length() + e];",
        "EACH(m) m[e] = a[e * gl_SubgroupSize + lane];",
        "A(float) other; coopMatLoad(other, a, 0, 16, ROWS); EACH(m) m[e] = other[e];",
        "C(half) other; coopMatLoad(other, h, 0, 16, ROWS); EACH(m) m[e] = other[e];",
    ],
)
def test_no_guess_at_the_layout_is_right(guess):
    shader = matrices(
        f"C(float) m; {guess} coopMatStore(m, c, 0, 16, ROWS);",
        buffers(a="float", c="float", h="float16_t"),
        size=32,
    )
    a = np.arange(256, dtype="float32")
    got = simulate(shader, a=a, h=a.astype("float16"), c=output(256, "float32"))["c"]
    assert sorted(got) == list(a)
    assert (got == a).mean() < 0.1


@pytest.mark.parametrize(
    ("left", "right", "total", "saturating"),
    [
        ("int8", "int8", "int32", False),
        ("uint8", "int8", "int32", True),
        ("uint8", "uint8", "uint32", True),
        ("int8", "uint8", "int16", False),
        ("int32", "uint32", "int32", False),
    ],
)
def test_integer_products_wrap_or_saturate(left, right, total, saturating):
    shader = matrices(
        f"""
        A({left}_t) left; B({right}_t) right; C({total}_t) sum;
        coopMatLoad(left, a, 0, 16, ROWS);
        coopMatLoad(right, b, 0, 16, ROWS);
        coopMatLoad(sum, given, 0, 16, ROWS);
        coopMatStore(coopMatMulAdd(left, right, sum, {16 * saturating}), c, 0, 16, ROWS);
        """,
        buffers(a=f"{left}_t", b=f"{right}_t", given=f"{total}_t", c=f"{total}_t"),
    )
    a, b = (whole((16, 16), t, np.iinfo(t).min, np.iinfo(t).max) for t in (left, right))
    limits = np.iinfo(total)
    given = np.resize([limits.min, limits.max, 5], (16, 16)).astype(total)
    exact = a.astype(object) @ b.astype(object) + given
    assert exact.max() > limits.max
    exact = exact.clip(limits.min, limits.max) if saturating else exact % 2**limits.bits
    results(shader, exact.astype("int64").astype(total), a=a, b=b, given=given)


def test_a_sum_is_rounded_to_the_accumulator_at_each_multiply_add():
    shader = matrices(
        """
        C(half) sum = C(half)(2048);
        for (uint k = 0; k < 4; k++) sum = coopMatMulAdd(A(half)(0.25), B(half)(0.125), sum);
        coopMatStore(C(float)(sum), c, 0, 16, ROWS);
        """,
        FLOATS,
    )
    results(shader, np.full(256, 2048, "float32"))


def bfloat16(values):
    """The bits, rounded to the nearest even."""
    bits = np.asarray(values, "float32").view("uint32")
    return ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype("uint16")


def widened(bits):
    return (bits.astype("uint32") << 16).view("float32")


def test_bfloat16_matrices():
    shader = matrices(
        """
        A(bfloat16_t) left; B(float) right;
        coopMatLoad(left, a, 0, 16, ROWS);
        coopMatLoad(right, b, 0, 16, ROWS);
        EACH(left) left[e] = bfloat16_t(2 * float(left[e]));
        C(float) wide = coopMatMulAdd(left, B(bfloat16_t)(right), C(float)(1));
        coopMatStore(C(bfloat16_t)(wide), c, 0, 16, ROWS);
        coopMatStore(coopMatMulAdd(left, B(bfloat16_t)(right), C(bfloat16_t)(1)), c, 256, 16, ROWS);
        """,
        buffers(a="bfloat16_t", b="float", c="bfloat16_t"),
        extensions=["EXT_bfloat16"],
    )
    a, b = whole((16, 16), low=-99, high=99), whole((16, 16), low=-999, high=999)
    wanted = bfloat16(2 * a @ widened(bfloat16(b)) + 1)
    results(shader, np.stack([wanted, wanted]), a=bfloat16(a), b=b)


def test_bfloat16_dot_products():
    shader = glsl(
        "c[t] = float(dot(a[t], bf16vec4(vec4(1, 2, -3, 257))));",
        buffers(a="bf16vec4", c="float"),
        extensions=["EXT_bfloat16"],
    )
    a = whole((64, 4), low=-99, high=99)
    results(shader, widened(bfloat16(a @ [1, 2, -3, 256])), a=bfloat16(a))


def test_slang():
    shader = write(
        """
        using namespace linalg;
        typealias Left = CoopMat<half, MemoryScope.Subgroup, 16, 16, CoopMatMatrixUse.MatrixA>;
        typealias Right = CoopMat<half, MemoryScope.Subgroup, 16, 16, CoopMatMatrixUse.MatrixB>;
        typealias Sum =
            CoopMat<float, MemoryScope.Subgroup, 16, 16, CoopMatMatrixUse.MatrixAccumulator>;
        ByteAddressBuffer a;
        RWStructuredBuffer<float> c;
        groupshared half tile[256];
        [shader("compute")] [numthreads(64, 1, 1)]
        void main(uint t: SV_GroupIndex) {
            for (uint i = t; i < 256; i += 64) tile[i] = half(i % 3);
            GroupMemoryBarrierWithGroupSync();
            var sum = Sum(0.0);
            for (uint k = 0; k < 2; k++) {
                let left = Left.Load<CoopMatMatrixLayout.RowMajor>(a, 256 * k, 16);
                let right = Right.Load<CoopMatMatrixLayout.RowMajor>(tile, 0, 16);
                sum = coopMatMulAdd<float, false>(left, right, sum);
            }
            for (int e = 0; e < sum.GetLength(); e++) sum[e] = sum[e] + 1;
            sum.Store<CoopMatMatrixLayout.RowMajor>(c, 0, 16);
        }
        """,
        ".slang",
    )
    a = whole((2, 16, 16), "float16")
    results(shader, (a.sum(0) @ (np.arange(256) % 3).reshape(16, 16) + 1).astype("float32"), a=a)
